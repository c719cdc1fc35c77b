# The secret key comes from SEARXNG_SECRET; without it SearXNG does not start.
use_default_settings: true

server:
  # The limiter takes the relay for a bot. Only the relay can reach this instance, and it has limits of its own.
  limiter: false
  public_instance: false

search:
  formats: [html, json]
