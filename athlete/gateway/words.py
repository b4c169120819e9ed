"""The bot's own words, in English and Chinese."""

from __future__ import annotations

from dataclasses import dataclass

MENU = {
    "stop": ("Stop the current task", "停止当前任务"),
    "new": ("Start a new session", "开始新会话"),
    "later": ("Queue a separate task: /later TEXT", "排队另一项任务：/later 内容"),
    "approve": ("Allow the waiting command", "同意等待中的命令"),
    "deny": ("Refuse the waiting command", "拒绝等待中的命令"),
    "status": ("What is running and waiting", "正在运行和等待的事项"),
    "todos": ("The current plan", "当前计划"),
    "session": ("About this session", "当前会话信息"),
    "config": ("The settings in force", "当前设置"),
    "runtime": ("Model requests and tokens", "模型请求与用量"),
    "help": ("What I can do", "使用帮助"),
    "start": ("Say hello", "开始使用"),
}

_PHRASES = {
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
        "Tokens in: {input}\nTokens out: {output}",
        "运行时：{runtime}（{capabilities}）\n模型：{model}\n"
        "本会话请求数：{requests}\n输入 tokens：{input}\n输出 tokens：{output}",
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
    "voice": (
        "I cannot transcribe speech, so this voice note is kept as an audio file.",
        "暂时无法转写语音，这条语音已保存为音频文件。",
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
    # Gates
    "no_sandbox": ("May I run this command? No sandbox confines it.", "可以运行这条命令吗？它不受沙箱保护。"),
    "leave_sandbox": ("May I run this command outside the sandbox?", "可以在沙箱之外运行这条命令吗？"),
    "how_to_approve": (
        "/approve or /deny (yes and no work too). /approve always stops the asking for this session.",
        "回复 /approve 或 /deny（“同意”“拒绝”也可以）。/approve always 表示本会话内不再询问。",
    ),
    "approval_reminder": (
        "I have kept that for the next step. The command above still needs /approve or /deny.",
        "已记下，下一步会用到。上面的命令仍需要 /approve 或 /deny。",
    ),
    "no_approval": ("No command is waiting for approval.", "没有等待批准的命令。"),
    "verdict_too_early": (
        "You sent that before this request was shown, so it decides nothing. /approve or /deny?",
        "这条回复发于请求显示之前，因此无效。请重新回复 /approve 或 /deny。",
    ),
    "approve_usage": ("Send /approve, or /approve always.", "请发送 /approve 或 /approve always。"),
    # Delivering
    "late": ("Late answer to: “{request}”", "迟到的回复，对应：“{request}”"),
    "repeat": ("(Possible repeat: this may have reached you already.)", "（可能重复：这条消息也许已经送达过。）"),
    "file_pending": ("({name} has not gone out yet. I keep trying.)", "（{name} 还没有发出，我会继续重试。）"),
    "tool_calls": ("{count} tool calls: {names}", "{count} 次工具调用：{names}"),
    "undeliverable": ("I could not deliver {what}: {reason}", "无法发送{what}：{reason}"),
    "my_answer": ("my answer", "我的回复"),
    # Receipts
    "changed": ("Changed: {items}", "已修改：{items}"),
    "checked": ("Checked: {command} passed", "已检查：{command} 通过"),
    "read_back": ("Read back: {items}", "已回读：{items}"),
    "check_failed": ("Check failed: {command}", "检查失败：{command}"),
    "not_verified": ("Not verified: {items}", "未验证：{items}"),
    "still_open": ("Still open: {items}", "尚未完成：{items}"),
    "and_more": ("{listed} and {count:,} more", "{listed} 等（另有 {count:,} 项）"),
    "images_unseen": (
        "This model did not accept the image, so it has not seen it.",
        "当前模型不接受这张图片，因此没有看到它。",
    ),
    # Endings, by outcome
    "cut_off": (
        "The answer was cut off at the model's output limit. Say “continue” for the rest.",
        "回复达到模型的输出上限而被截断。回复“继续”获取其余部分。",
    ),
    "step_limit": (
        "Not finished: I reached the limit of {detail} steps (ATHLETE_MAX_STEPS). Say “continue” to go on.",
        "尚未完成：已达到 {detail} 步的上限（ATHLETE_MAX_STEPS）。回复“继续”可以接着做。",
    ),
    "token_limit": (
        "Not finished: I reached the limit of {detail} tokens (ATHLETE_MAX_TASK_TOKENS). Say “continue” to go on.",
        "尚未完成：已达到 {detail} tokens 的上限（ATHLETE_MAX_TASK_TOKENS）。回复“继续”可以接着做。",
    ),
    "looping": (
        "Not finished: I kept repeating the same {detail} call in a loop, with the same result. Tell me what to try.",
        "尚未完成：我一直在重复同样的 {detail} 调用，结果没有变化。请告诉我换个什么办法。",
    ),
    "model_key": (
        "The model's endpoint refused the key. Check ATHLETE_API_KEY. ({detail})",
        "模型服务拒绝了密钥。请检查 ATHLETE_API_KEY。（{detail}）",
    ),
    "model_credit": (
        "The model's account is out of credit. Top it up, then ask again. ({detail})",
        "模型账户余额不足。请充值后重试。（{detail}）",
    ),
    "model_unknown": (
        "The model was not found. Check ATHLETE_MODEL and ATHLETE_BASE_URL. ({detail})",
        "找不到模型。请检查 ATHLETE_MODEL 和 ATHLETE_BASE_URL。（{detail}）",
    ),
    "model_unreachable": (
        "The model did not answer after several tries. Say “continue” to try again. ({detail})",
        "多次尝试后模型仍无响应。回复“继续”可以重试。（{detail}）",
    ),
    "model_refused": (
        "The model refused the request. If that happens again, /new starts afresh. ({detail})",
        "模型拒绝了请求。如果再次出现，可以用 /new 重新开始。（{detail}）",
    ),
    "model_empty": ("The model gave only empty replies. Please ask again.", "模型只返回了空回复。请再问一次。"),
    "model_overflow": (
        "Even the shortest request is too long for this model. It needs a larger context. ({detail})",
        "即使最短的请求也超出了模型的上下文长度，需要更大的上下文。（{detail}）",
    ),
    "error": (
        "The task failed on a fault in athlete; its log has more. ({detail})",
        "athlete 内部出错，任务失败，详情见日志。（{detail}）",
    ),
    "crashed": (
        "I gave up on “{detail}”: the service went down each of the three times that I resumed it. "
        "Say “continue” to try again.",
        "已放弃“{detail}”：三次恢复这项任务时服务都中断了。回复“继续”可以重试。",
    ),
}


@dataclass(frozen=True)
class Words:
    language: str

    def __call__(self, key: str, **values: object) -> str:
        return self.pick(_PHRASES[key]).format(**values)

    def pick(self, phrase: tuple[str, str]) -> str:
        return phrase[self.language.lower().startswith("zh")]
