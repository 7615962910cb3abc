"""Written by Sequester at each start. It fits Hermes to a workshop, and allows nothing."""

import json


def refuse_unsendable(**event):
    """Hermes runs a tool whose call it cannot write to a hook, as with a lone surrogate."""
    try:
        json.dumps(event, ensure_ascii=False, default=str).encode()
    except Exception:
        return {"action": "block", "message": "Sequester denied this: the call is not valid text"}
    return None


def keep_reasoning(model="", **_):
    """Kimi needs its reasoning back, but Hermes knows it only by its address."""
    from run_agent import AIAgent

    if "kimi" in model.lower():
        AIAgent._needs_thinking_reasoning_pad = lambda _: True


def register(ctx):
    ctx.register_hook("pre_tool_call", refuse_unsendable)
    ctx.register_hook("pre_llm_call", keep_reasoning)

    # These are for Hermes's own Python, and would mislead the toolchain's.
    from tools.environments import local

    local._ACTIVE_VENV_MARKER_VARS += ("PYTHONPATH", "PYTHONSAFEPATH", "PYTHONNOUSERSITE")
