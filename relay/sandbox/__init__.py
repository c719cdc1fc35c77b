"""Runs typed jobs in locked-down worker processes.

In the relay, `pool` takes jobs, `scheduler` decides whose turn it is, `channel` talks to one worker and
`fork_client` to the fork server. `fork_server` and `worker` run in those processes and, like `wire`,
`limits`, `lockdown` and `seccomp`, import no trio.
"""
