"""What is said when Codex or Claude is the runtime."""

PHRASES = {
    # Notices from a turn
    "thread_gone": (
        "{runtime} could not open this session's conversation, so I started a new one. It does not know what was said.",
        "{runtime} 无法打开这个会话的对话记录，因此我新开了一个。它不知道之前说过什么。",
    ),
    "thread_in_use": (
        "This session is open in {runtime} somewhere else. I will start when that is closed; or /stop and /new.",
        "这个会话正在别处的 {runtime} 中打开，关闭后我就开始。也可以 /stop 后 /new。",
    ),
    "tools_unavailable": ("I go on without these tools:\n{problems}", "以下工具不可用，我将不使用它们：\n{problems}"),
    "plants_undone": (
        "I undid what a command did to {paths}: it could have run outside the sandbox.",
        "已撤销命令对 {paths} 的改动：它可能会在沙箱之外运行。",
    ),
    "handoff_waits": (
        "A task or another terminal is using the chat's session. Codex starts when that ends.",
        "有任务或另一个终端正在使用聊天的会话，结束后就会启动 Codex。",
    ),
    "handoff_no_chat": (
        "No chat runs on Codex yet (ATHLETE_RUNTIME=codex), so this is a thread of its own.",
        "还没有使用 Codex 的聊天（ATHLETE_RUNTIME=codex），因此这是一个独立的对话。",
    ),
    "undo_impossible": (
        "This runtime cannot undo: its edits are its own, and I keep no copies. Ask it to revert them, or use git.",
        "当前运行时不支持撤销：修改由它自己完成，我没有保存副本。可以让它改回去，或使用 git。",
    ),
    # Endings, by outcome
    "no_reply": ("The task ended with no reply.", "任务已结束，但没有回复。"),
    "runtime_missing": (
        "The chosen runtime is not installed. Run this and restart, or set ATHLETE_RUNTIME=native: {detail}",
        "所选的运行时尚未安装。请运行以下命令后重启，或设置 ATHLETE_RUNTIME=native：{detail}",
    ),
    "runtime_login": (
        "The runtime is not logged in. Set ATHLETE_API_KEY, or run this in the project folder: {detail}",
        "运行时尚未登录。请设置 ATHLETE_API_KEY，或在项目目录中运行：{detail}",
    ),
    "runtime_failed": (
        "The runtime failed before the task was finished, and I have not run it again. "
        "Say “continue” to go on. ({detail})",
        "运行时在任务完成前出错，我没有重新执行。回复“继续”可以接着做。（{detail}）",
    ),
}
