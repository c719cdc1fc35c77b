import trio

from relay.deadline import Deadline


async def test_a_drain_reaches_open_shares_in_proportion(autojump_clock, nursery):
    deadline, ended = Deadline(100), []

    async def call():
        with deadline.share():
            with deadline.share(0.5):
                await trio.sleep_forever()
            ended.append(trio.current_time())
            await trio.sleep_forever()
        ended.append(trio.current_time())

    nursery.start_soon(call)
    await trio.sleep(10)
    deadline.shorten(20)
    await trio.sleep(100)
    assert ended == [20, 30]
