"""What is said during and after a turn."""

PHRASES = {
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
    "broken_skills": ("I skipped these skills:\n{problems}", "已跳过以下技能：\n{problems}"),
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
    "part_of_my_answer": ("a part of my answer", "回复的一部分"),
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
