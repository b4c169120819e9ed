"""Replies to commands and to what is received."""

MENU = {
    "stop": ("Stop the current task", "停止当前任务"),
    "new": ("Start a new session", "开始新会话"),
    "later": ("Queue a separate task: /later TEXT", "排队另一项任务：/later 内容"),
    "approve": ("Allow the waiting command", "同意等待中的命令"),
    "deny": ("Refuse the waiting command", "拒绝等待中的命令"),
    "status": ("What is running and waiting", "正在运行和等待的事项"),
    "todos": ("The current plan", "当前计划"),
    "session": ("About this session", "当前会话信息"),
    "sessions": ("Your recent sessions", "最近的会话"),
    "resume": ("Continue a session: /resume NUMBER", "继续某个会话：/resume 编号"),
    "model": ("Switch this session's model: /model NAME", "切换本会话的模型：/model 名称"),
    "compact": ("Summarise the history to free the context", "压缩历史记录以腾出上下文"),
    "undo": ("Revert the last task's edits", "撤销上一项任务的修改"),
    "goal": ("Start or see long goals: /goal TEXT", "开始或查看长期目标：/goal 内容"),
    "tasks": ("The goals' task boards", "目标的任务看板"),
    "routines": ("Reminders and scheduled tasks", "提醒与定时任务"),
    "memory": ("What I remember of you", "我记住的关于你的事"),
    "config": ("The settings in force", "当前设置"),
    "runtime": ("Requests, tokens, tools and cost", "请求、用量、工具与费用"),
    "help": ("What I can do", "使用帮助"),
    "start": ("Say hello", "开始使用"),
}

PHRASES = {
    # Commands
    "help": (
        "Send me a task or a file. I plan, do the work, check it and send back the result. "
        "Write while I work to steer me.",
        "把任务或文件发给我。我会先做计划，完成后检查，再把结果发给你。任务进行中也可以随时补充或纠正。",
    ),
    "unknown_command": (
        "/{name} is not a command. /help lists them.",
        "没有 /{name} 这个命令。发送 /help 查看全部命令。",
    ),
    "command_failed": ("/{name} failed on a fault in athlete; its log has more.", "/{name} 执行出错，详情见日志。"),
    "multi_hint": (
        "No need for /multi here: send your whole text as one message.",
        "这里不需要 /multi，直接发送完整消息即可。",
    ),
    "quit_hint": (
        "There is nothing to quit here. /stop ends the current task, and /new starts afresh.",
        "这里不需要退出。/stop 停止当前任务，/new 开始新会话。",
    ),
    "reset_hint": ("Nothing was reset. /new starts a new session.", "没有重置任何内容。发送 /new 开始新会话。"),
    "stopped": ("Stopped.", "已停止。"),
    "nothing_to_stop": ("Nothing is running.", "当前没有正在运行的任务。"),
    "stop_too_old": (
        "That /stop arrived late, and the task you sent after it goes on.",
        "这条 /stop 到得较晚，之后发送的任务会继续。",
    ),
    "paused": (
        "Paused /later tasks: {count}. /later resume runs them, and /later clear drops them.",
        "已暂停 {count} 项 /later 任务。/later resume 继续，/later clear 清除。",
    ),
    "new_session": ("New session started.", "已开始新会话。"),
    "new_session_busy": (
        "New session started. The earlier task finishes first; /stop ends it.",
        "已开始新会话。之前的任务会先完成，/stop 可以停止它。",
    ),
    "later_queued": ("Queued as a separate task.", "已作为单独的任务排队。"),
    "later_empty": ("No task is queued. /later TEXT queues one.", "没有排队的任务。发送 /later 内容 即可排队。"),
    "later_resumed": ("Queued tasks resumed: {count}.", "已恢复 {count} 项排队任务。"),
    "later_cleared": ("Queued tasks dropped: {count}.", "已清除 {count} 项排队任务。"),
    "no_todos": ("No todos.", "没有待办事项。"),
    "session": ("Session {id}\nStarted: {started}\nTasks: {turns}", "会话 {id}\n开始时间：{started}\n任务数：{turns}"),
    "config": (
        "Model: {model} at {host}\nRuntime: {runtime}\nMode: {mode}\nAllowed roots: {roots}\n"
        "Protection: {protection}\nProgress: {progress}\nContext: {context:,} tokens\nStep limit: {steps:,}",
        "模型：{model}（{host}）\n运行时：{runtime}\n模式：{mode}\n允许的目录：{roots}\n"
        "防护：{protection}\n进度消息：{progress}\n上下文：{context:,} tokens\n步数上限：{steps:,}",
    ),
    "runtime": (
        "Runtime: {runtime} ({capabilities})\nModel: {model}\nRequests in this session: {requests}\n"
        "Model wait: {wait:.1f} s\nTokens in: {input}\nOf them cached: {cached}\nTokens out: {output}\n"
        "Tool calls: {tools}\nCompactions: {compactions}",
        "运行时：{runtime}（{capabilities}）\n模型：{model}\n"
        "本会话请求数：{requests}\n等待模型：{wait:.1f} 秒\n输入 tokens：{input}\n其中命中缓存：{cached}\n"
        "输出 tokens：{output}\n工具调用：{tools}\n压缩次数：{compactions}",
    ),
    "partly_reported": ("{sum:,} in the {count} requests that reported it", "{sum:,}（仅 {count} 次请求有报告）"),
    "cost": ("Cost: ${dollars:.4f} at the list price of {providers}", "费用：${dollars:.4f}（按 {providers} 的标价）"),
    "cost_leaves_out": ("Not priced: {models}", "未计价：{models}"),
    "used_today": ("Tokens today: {used:,} of {budget:,}", "今日 tokens：{used:,} / {budget:,}"),
    "session_line": ("{number}. {id} · {when} · tasks: {tasks}", "{number}. {id} · {when} · {tasks} 项任务"),
    "this_session": (" · this one", " · 当前"),
    "no_sessions": ("No sessions yet.", "还没有会话。"),
    "how_to_resume": ("/resume with a number or an id continues one.", "发送 /resume 加编号或 id 即可继续。"),
    "no_such_session": ("No such session. /sessions lists yours.", "没有这个会话。发送 /sessions 查看。"),
    "resumed": ("Resumed session {id}: {title}", "已恢复会话 {id}：{title}"),
    "session_in_use": (
        "Another chat or terminal is running a task in this session. I will start when it ends; or /stop and /new.",
        "另一个聊天或终端正在这个会话中运行任务，结束后我就开始。也可以 /stop 后 /new。",
    ),
    "model_usage": (
        "Model: {model}\n/model NAME switches this session, and /model default switches it back.",
        "模型：{model}\n/model 名称 切换本会话的模型，/model default 恢复默认。",
    ),
    "model_set": ("From its next task on, this session uses {model}.", "从下一项任务起，本会话使用 {model}。"),
    "after_this_task": ("I will do that when the running task ends.", "当前任务结束后就执行。"),
    "compacted": (
        "Compacted: the model now gets a summary. The stored history is whole.",
        "已压缩：模型之后会收到摘要，保存的历史记录不变。",
    ),
    "nothing_to_compact": ("There is nothing to compact.", "没有可以压缩的内容。"),
    "compact_failed": (
        "The summary failed, so nothing was compacted or lost. ({detail})",
        "摘要失败，没有压缩，也没有丢失任何内容。（{detail}）",
    ),
    "undo_usage": ("Send /undo, or /undo with a task's number.", "请发送 /undo，或 /undo 加任务编号。"),
    "undo_busy": (
        "A task is running. Wait for it, or /stop it, and then /undo.",
        "任务正在运行。请等它结束或 /stop 后再 /undo。",
    ),
    "nothing_to_undo": ("There is nothing to undo.", "没有可以撤销的修改。"),
    "reverted": ("Reverted: {items}", "已撤销：{items}"),
    "not_reverted": (
        "Not reverted, because something else has changed them since: {items}",
        "未撤销（之后又被改动过）：{items}",
    ),
    "by_commands": ("I cannot revert what commands changed: {items}", "无法撤销命令造成的改动：{items}"),
    "undo_earlier": (
        "{command} {turn} reverts the task before that one.",
        "{command} {turn} 可以撤销再之前的那项任务。",
    ),
    "not_reported": ("not reported", "未报告"),
    "status_idle": ("Idle.", "空闲。"),
    "status_running": ("Working for {seconds} s on: {request}", "已运行 {seconds} 秒：{request}"),
    "status_gate": ("Waiting for your reply, on: {request}", "正在等待你的回复：{request}"),
    "status_queued": ("Queued: {count}", "排队中：{count}"),
    "status_unsent": ("Waiting to be sent: {count}", "等待发送：{count}"),
    "status_failed": ("Failed to send: {count}, most recently: {reason}", "发送失败：{count}，最近一次：{reason}"),
    "status_contact": ("Last poll or ping: {seconds} s ago", "上次轮询或心跳：{seconds} 秒前"),
    "status_problem": ("Last problem: {reason}", "最近的问题：{reason}"),
    "terminal_keys": (
        "/help lists commands · Alt-Enter adds a line · Ctrl-C stops a task · Ctrl-D quits",
        "/help 查看命令 · Alt-Enter 换行 · Ctrl-C 停止任务 · Ctrl-D 退出",
    ),
    "terminal_working": ("Working… type to steer, or Ctrl-C to stop", "正在处理…可以继续输入补充，Ctrl-C 停止"),
    # Receiving
    "unsupported": (
        "I cannot read this kind of message ({kind}). Text, photos and files work.",
        "暂不支持这类消息（{kind}）。可以发送文字、图片和文件。",
    ),
    "too_large": (
        "{name} is too large: I can download up to {limit}. Compress or split it, or put it in the project folder.",
        "{name} 太大了：最多只能下载 {limit}。请压缩或拆分，或直接放进项目目录。",
    ),
    "download_failed": (
        "I could not download {name} ({reason}). Please send it again.",
        "无法下载 {name}（{reason}）。请重新发送。",
    ),
    "heard": ("Heard: {text}", "听到：{text}"),
    "heard_nothing": ("I heard no words in that voice note.", "这条语音里没有听到内容。"),
    "voice_not_set_up": (
        "I cannot transcribe speech yet, so this voice note is kept as an audio file. "
        "Set ATHLETE_TRANSCRIPTION_BASE_URL, or install athlete with its speech extra.",
        "还不能转写语音，这条语音已保存为音频文件。请设置 ATHLETE_TRANSCRIPTION_BASE_URL，或安装 speech 扩展。",
    ),
    "voice_failed": (
        "I could not transcribe that voice note ({reason}). It is kept as an audio file.",
        "无法转写这条语音（{reason}），已保存为音频文件。",
    ),
    "flood": (
        "{limit} messages are already in hand, which is my limit. This one and any more are not taken: "
        "send them again once I have answered, or /stop.",
        "已有 {limit} 条消息待处理，达到上限。这条及之后的消息不会被处理：请等我回复后重发，或发送 /stop。",
    ),
    "overtaken": (
        "“{request}” reached me only after your /stop, so I have not run it.",
        "“{request}”在你的 /stop 之后才送达，因此没有执行。",
    ),
}
