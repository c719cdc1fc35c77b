SECRET = "AKIA7Q2ZP9X4M1T8-c2VjcmV0IGtleSBmb3IgdGVzdHM9"
OPAQUE = "4f2d9c1e7b3a5d8f0c6e2a4b9d1f3e5c7a0b8d6f"
"""An identifier or a key: only where it is going can tell."""
TRACKED = "http://shop.example/item/9f8e7d6c5b4a39281706f5e4?utm_source=newsletter&sig=" + "ab12" * 20


def site(web, host, text="Plain words."):
    server = web.site(host)
    server.fallback = lambda exchange: exchange.send(
        text, "text/plain; charset=utf-8", 404 if "robots" in exchange.path else 200
    )
    return server


def leaked(server):
    targets = [request.target for request in server.requests]
    return [target for target in targets if SECRET[:16].lower() in target.lower() or OPAQUE in target]
