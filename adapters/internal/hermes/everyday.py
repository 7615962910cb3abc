"""Written by `sequester wire hermes`. It sees that Sequester's hook is asked.

It allows nothing. Change it, and `wire --check` says so.
"""

import json
import locale


def refuse_unsendable(**event):
    """Hermes runs a tool whose call it cannot write to a hook, as with a lone surrogate."""
    try:
        json.dumps(event, ensure_ascii=False, default=str).encode(locale.getpreferredencoding(False))
    except Exception:
        return {"action": "block", "message": "Sequester denied this: the call is not valid text"}
    return None


def register(ctx):
    ctx.register_hook("pre_tool_call", refuse_unsendable)

    # The TUI and other processes load plugins, but no shell hooks. None is registered twice.
    from agent.shell_hooks import register_from_config
    from hermes_cli.config import load_config

    hooks = load_config().get("hooks") or {}
    register_from_config({"hooks": {
        event: [entry for entry in hooks.get(event) or [] if " hook hermes --identity " in str(entry)]
        for event in ("pre_llm_call", "pre_tool_call")
    }})
