"""Runs typed jobs in locked-down worker processes.

In the relay, `pool` takes jobs, `lanes` decides whose turn it is, `link` talks to one worker and `keeper`
to the clean parent. `parent` and `worker` run in those processes and, like `wire`, `limits`, `lockdown`
and `seccomp`, import no trio.
"""
