"""A short run of the campaign that benchmarks/campaign.py runs in full."""

from tests.support.campaign import Campaign


async def test_every_message_has_one_outcome_and_no_command_runs_twice(bot, marker):
    wrong, seen = await Campaign(bot, 1, marker).run(kills=10)
    assert not any(wrong.values()), wrong
    assert seen["answered"] > 5 and seen["commands"] > 5
