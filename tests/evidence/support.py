SECRET = "AKIA7Q2ZP9X4M1T8-c2VjcmV0IGtleSBmb3IgdGVzdHM9"
TRACKED = "http://shop.example/item/9f8e7d6c5b4a39281706f5e4?utm_source=newsletter&sig=" + "ab12" * 20


def site(web, host, text="Plain words."):
    server = web.site(host)
    server.fallback = lambda exchange: exchange.send(
        text, "text/plain; charset=utf-8", 404 if "robots" in exchange.path else 200
    )
    return server


def leaked(server):
    return [request.target for request in server.requests if SECRET[:16].lower() in request.target.lower()]
