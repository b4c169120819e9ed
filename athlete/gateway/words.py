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
    "sessions": ("Your recent sessions", "最近的会话"),
    "resume": ("Continue a session: /resume NUMBER", "继续某个会话：/resume 编号"),
    "model": ("Switch this session's model: /model NAME", "切换本会话的模型：/model 名称"),
    "compact": ("Summarise the history to free the context", "压缩历史记录以腾出上下文"),
    "undo": ("Revert the last task's edits", "撤销上一项任务的修改"),
    "config": ("The settings in force", "当前设置"),
    "runtime": ("Requests, tokens, tools and cost", "请求、用量、工具与费用"),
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
    "unattended": ("Nobody is there to answer, so this was refused: {what}", "无人可以回复，因此已拒绝：{what}"),
    "approve_usage": ("Send /approve, or /approve always.", "请发送 /approve 或 /approve always。"),
    # Notices from a turn
    "fallback": (
        "{failed} is not answering, so {model} takes over this task. ({detail})",
        "{failed} 没有响应，改由 {model} 继续这项任务。（{detail}）",
    ),
    "summary_failed": (
        "I could not summarise the history. It is all still stored, and I go on without its oldest part. ({detail})",
        "无法生成历史摘要。记录都还在，我会先略过最早的部分继续。（{detail}）",
    ),
    "history_left_out": (
        "The model kept refusing this session, so I left out the tasks that it had refused.",
        "模型一直拒绝这个会话，因此我略过了被它拒绝的任务。",
    ),
    "reasoning_off": (
        "This endpoint refuses tools with reasoning, so reasoning is off. ATHLETE_API=responses allows both.",
        "这个接口不允许同时使用工具和推理，因此已关闭推理。设置 ATHLETE_API=responses 可以两者兼得。",
    ),
    "truncating": (
        "The endpoint counted {counted} tokens of about {sent}, so it is probably cutting requests short. "
        "Raise its context (for Ollama, OLLAMA_CONTEXT_LENGTH) and set ATHLETE_CONTEXT_TOKENS to match.",
        "请求约有 {sent} tokens，接口只计了 {counted}，可能被截断了。"
        "请调大它的上下文（Ollama 用 OLLAMA_CONTEXT_LENGTH），并相应设置 ATHLETE_CONTEXT_TOKENS。",
    ),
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
    "daily_limit": (
        "Not finished: today's budget of {detail} tokens (ATHLETE_DAILY_TOKENS) is used up. It is renewed at midnight.",
        "尚未完成：今天的 {detail} tokens 预算（ATHLETE_DAILY_TOKENS）已用完，午夜后恢复。",
    ),
    "reset": (
        "“{detail}” was not finished, and athlete reset has ended it.",
        "“{detail}”尚未完成，已被 athlete reset 结束。",
    ),
    "model_moderated": (
        "The provider's content filter refused this task. I will leave the task out from now on, so you can go on "
        "with something else. ({detail})",
        "模型服务的内容审核拒绝了这项任务。之后我会略过它，你可以继续做别的事。（{detail}）",
    ),
    "model_no_tools": (
        "This model or server takes no tool calls. Start vLLM with --enable-auto-tool-choice and --tool-call-parser, "
        "llama.cpp with --jinja, or choose another model. ({detail})",
        "这个模型或服务不支持工具调用。vLLM 需要 --enable-auto-tool-choice 和 --tool-call-parser，"
        "llama.cpp 需要 --jinja，或者换一个模型。（{detail}）",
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
        "The model was not found. Check /model, ATHLETE_MODEL and ATHLETE_BASE_URL. ({detail})",
        "找不到模型。请检查 /model、ATHLETE_MODEL 和 ATHLETE_BASE_URL。（{detail}）",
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
