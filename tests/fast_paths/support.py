from relay.caller import Caller

ADMIN = Caller(identity="root", admin=True)
GUEST = Caller(identity="guest")
LIVE = "The live page"


def headings(text):
    return [line for line in text.splitlines() if line.startswith("#")]
