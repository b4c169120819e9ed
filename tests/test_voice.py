import pytest
from aiohttp import web

from tests.support.model_server import API_KEY
from tests.support.stage import OWNER


def speak(bot, audio):
    if bot.platform is bot.telegram:
        bot.say(None, voice=bot.telegram.store(audio, mime_type="audio/ogg", file_name="file_1.oga"))
    else:
        bot.feishu.say(OWNER, kind="audio", content={"file_key": bot.feishu.store(audio)})


@pytest.mark.parametrize("channel", ["telegram", "feishu"])
async def test_a_voice_note_is_transcribed_and_shown_or_its_failure_told(bot):
    async def transcribe(request):
        form = await request.post()
        if API_KEY in request.headers.get("Authorization", "") or not form["file"].filename.endswith(".ogg"):
            raise web.HTTPUnauthorized  # this host is not the model's
        if form["file"].file.read() != b"OggS speech" or form["model"] != "whisper-1":
            raise web.HTTPBadRequest(text="not audio")
        return web.json_response({"text": " ping-spoken *你好*"})

    app = web.Application()
    app.router.add_post("/v1/audio/transcriptions", transcribe)
    await bot.start(transcription_base_url=f"http://127.0.0.1:{await bot.serve(app)}/v1", language="en")
    speak(bot, b"OggS speech")
    await bot.shown("pong-spoken")
    assert bot.texts() == ["Heard: ping-spoken *你好*", "pong-spoken"]
    speak(bot, b"noise")
    await bot.shown("could not transcribe that voice note (HTTP 400: not audio)")
    await bot.asked(2)
    assert "Voice note, not transcribed" in bot.model.last.said()
