"""Renders pages in a Chromium that has no network: the relay makes every request for it.

`chromium` starts and stops the program, and `cdp` talks to it. `tab` takes one page from loading to its
snapshot, while `traffic` decides on each request that the page makes. `warden` and `jail` run in a process
of their own, and import no trio. The snapshot is read in a worker, by `relay.extract.rendered`.
"""
