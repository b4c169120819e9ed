"""What Telegram users send, and what the model is shown of it."""

import base64
import re
from importlib.util import find_spec

import pytest

from tests.support.model_server import Refusal, hang, read, use
from tests.support.stage import OWNER
from tests.support.telegram_server import MAX_DOWNLOAD, error
from tests.support.waiting import until


def paths(request):
    return re.findall(r"bytes: (.+) \]", request.said())


async def test_a_bare_file_starts_a_turn_and_can_be_read_after_a_restart(bot):
    await bot.start()
    bot.telegram.send_file(OWNER, "notes.txt", b"first")
    await bot.next_text()
    bot.telegram.send_file(OWNER, "notes.txt", b"second")
    await bot.next_text(1)
    await bot.restart()
    bot.model.script(lambda request: use(*map(read, paths(request))), "Read.")
    await bot.ask("look at the file I just sent")
    assert bot.model.last.results == ["first", "second"]


@pytest.mark.parametrize(
    ("name", "kept"),
    [("../../.env", ".env"), ("..", "file"), ("a\nb\0.txt", "a_b_.txt"), ("长" * 200 + ".pdf", "长" * 65 + ".pdf")],
)
async def test_a_hostile_name_stays_in_its_own_folder(bot, name, kept):
    await bot.start()
    bot.telegram.send_file(OWNER, name, b"x")
    await bot.next_text()
    [stored] = bot.state.glob("people/owner/received/*/*")
    assert (stored.name, stored.read_bytes()) == (kept, b"x")


async def test_a_comment_joins_the_file_before_it(bot):
    bot.model.script(hang)
    await bot.start()
    bot.telegram.send_file(OWNER, "a.csv", b"1")
    await bot.asked()
    assert await bot.ask("ping-a") == "pong-a"
    assert len(paths(bot.model.last)) == 1
    await until(lambda: bot.model.requests[0].abandoned)


async def test_an_album_is_one_input_whose_photos_the_model_sees(bot):
    await bot.start()
    for number in range(3):
        bot.telegram.send_photo(OWNER, b"photo%d" % number, "ping-a" * (number == 1), media_group_id="g")
        await until(lambda: bot.telegram.settled)
    await bot.shown("pong-a")
    [request] = bot.model.requests
    assert request.images == [f"data:image/jpeg;base64,{base64.b64encode(b'photo%d' % n).decode()}" for n in range(3)]


async def test_a_split_paste_is_one_input(bot):
    paste = "".join(f"word{number} " for number in range(1100)) + "ping-a"
    paste = paste[:8192] + "/new york " + paste[8192:]  # where its last piece starts
    await bot.start()
    for start in range(0, len(paste), 4096):
        bot.say(paste[start : start + 4096])
        await until(lambda: bot.telegram.settled)
    await bot.shown("pong-a")
    [request] = bot.model.requests
    assert paste in request.said()


async def test_stop_does_not_wait_for_the_rest_of_a_paste(bot):
    await bot.start()
    bot.say("x" * 4096)
    assert await bot.ask("/stop") == "Stopped."
    await bot.ping()
    assert "xxx" not in bot.model.last.said()


async def test_a_text_only_model_is_told_of_the_photo_and_the_session_lives(bot):
    bot.model.brain = lambda request: Refusal(400, "unknown variant `image_url`") if request.images else "Answer."
    await bot.start()
    bot.telegram.send_photo(OWNER, b"photo", "what is this?")
    assert "did not accept the image" in await bot.next_text()
    assert "You cannot see" in bot.model.last.said()
    assert await bot.ask("and now?") == "Answer."
    assert len(bot.model.requests) == 3


async def test_audio_video_and_voice_arrive_as_files(bot):
    bot.configure(transcription_model=bot.home)  # so that an installed speech extra downloads nothing
    store = bot.telegram.store
    bot.say(None, audio=store(b"a", file_name="song.flac"))
    bot.say(None, video=store(b"v"))
    bot.say(None, voice=store(b"o", mime_type="audio/ogg"), caption="ping-a")
    await bot.start()
    await bot.shown("pong-a")
    assert [path.rpartition("/")[2] for path in paths(bot.model.last)] == ["song.flac", "video.mp4", "voice.ogg"]
    assert bot.showing("could not transcribe" if find_spec("faster_whisper") else "Set ATHLETE_TRANSCRIPTION_BASE_URL")
    assert bot.showing("cannot transcribe")


async def test_quotes_forwards_and_hidden_links_reach_the_model(bot):
    earlier = bot.telegram.message(OWNER, "line one\nline two", document=bot.telegram.store(b"x", file_name="old.txt"))
    bot.say("about this", reply_to_message=earlier)
    bot.say("and this part", reply_to_message=bot.telegram.message(OWNER, "long text"), quote={"text": "text"})
    bot.say("/stop", forward_origin={"type": "channel", "chat": {"title": "News"}})
    bot.say("ping-a here", entities=[{"type": "text_link", "offset": 7, "length": 4, "url": "https://example.com/x"}])
    await bot.start()
    await bot.shown("pong-a")
    said = bot.model.last.said()
    for expected in (
        "> line one\n> line two\n\nabout this",
        "old.txt",
        "> text\n",
        "from News:]\n/stop",
        "example.com/x",
    ):
        assert expected in said


async def test_an_edit_is_a_correction_unless_nothing_changed(bot):
    await bot.start()
    message = bot.say("ping-a")
    await bot.shown("pong-a")
    bot.telegram.edit(message, "ping-a")
    await bot.ping()
    assert "edited" not in bot.model.last.said()
    bot.telegram.edit(message, "ping-b")
    await bot.shown("pong-b")
    assert "edited an earlier message" in bot.model.last.said()


async def test_an_edit_replaces_a_message_that_still_waits(bot):
    bot.telegram.edit(bot.say("ping-wrong"), "ping-right")
    await bot.start()
    assert await bot.next_text() == "pong-right"


async def test_an_unsupported_kind_is_explained_and_its_caption_kept(bot):
    await bot.start()
    bot.say(None, pinned_message={})
    assert "(sticker)" in await bot.ask(None, sticker={"file_id": "s"})
    assert "(unknown kind)" in await bot.ask(None, hologram={})
    assert not bot.model.requests
    assert "(paid media)" in await bot.ask(None, paid_media={}, caption="ping-a")
    await bot.shown("pong-a")


@pytest.mark.parametrize("size_is_stated", [True, False])
async def test_a_file_over_the_limit_is_explained_to_both_and_its_caption_kept(bot, size_is_stated):
    document = bot.telegram.store(bytes(MAX_DOWNLOAD + 1), file_name="big.zip")
    if not size_is_stated:
        del document["file_size"]
    await bot.start()
    assert "big.zip is too large: I can download up to 20 MB" in await bot.ask(
        None, document=document, caption="ping-a"
    )
    await bot.shown("pong-a")
    assert "over the 20 MB" in bot.model.last.said()


async def test_a_download_is_retried_and_a_lasting_failure_explained(bot):
    await bot.start()
    bot.telegram.fail("getFile", error(502, "Bad Gateway"))
    bot.telegram.send_file(OWNER, "a.txt", b"x", "ping-a")
    assert await bot.next_text() == "pong-a"
    assert len(paths(bot.model.last)) == 1
    bot.telegram.fail("getFile", *[error(502, "Bad Gateway")] * 4)
    bot.telegram.send_file(OWNER, "b.txt", b"x", "ping-b")
    await bot.shown("pong-b")
    assert bot.showing("could not download b.txt")
    assert "you do not have it" in bot.model.last.said()


async def test_the_answer_goes_to_the_topic_of_its_question_or_else_to_the_chat(bot):
    await bot.start()
    await bot.ask("ping-a", message_thread_id=7)
    bot.telegram.fail("sendMessage", error(400, "Bad Request: message thread not found"))
    await bot.ask("ping-b", message_thread_id=8)
    assert [bubble.thread for bubble in bot.chat()] == ["7", None]
