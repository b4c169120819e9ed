from tests.support.model_server import read, shell, write


async def test_skills_are_listed_loaded_on_demand_and_a_broken_one_is_reported_once(bot):
    mine = bot.home / ".config/athlete/skills/mine"
    files = {
        bot.project / "skills/tax": "---\nname: tax\ndescription: Use when: taxes are due\n---\nTHE BODY".encode(
            "utf-16"
        ),
        bot.project / ".agents/skills/zh": "---\r\nName: zh\r\ndescription: >\r\n  写周报\r\n---\r\nB".encode(
            "utf-8-sig"
        ),
        bot.project / "skills/broken": b"no front matter",
        mine: b"---\ndescription: Mine\n---\nRun it",
    }
    for folder, content in files.items():
        folder.mkdir(parents=True)
        (folder / "SKILL.md").write_bytes(content)
    (mine / "extra.txt").write_text("EXTRA")
    await bot.start()
    await bot.ping()
    system = bot.model.last.said("system")
    assert system.endswith("- tax: Use when: taxes are due\n- zh: 写周报\n- mine: Mine") and "THE BODY" not in system
    body, unknown, extra, seen, refused = await bot.try_calls(
        ("load_skill", {"name": "tax"}),
        ("load_skill", {"name": "broken"}),
        read(mine / "extra.txt"),
        shell(f"cat {mine}/extra.txt"),
        write(str(mine / "SKILL.md"), ""),
    )
    assert body.endswith("THE BODY") and "UNKNOWN_SKILL" in unknown and "PROTECTED_PATH" in refused
    assert extra == "EXTRA" and seen.startswith("EXTRA")
    assert len(bot.showing("skills/broken/SKILL.md: it does not start with front matter")) == 1
