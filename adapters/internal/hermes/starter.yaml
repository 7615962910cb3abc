# This file is the bot's own. Its model, hooks, MCP servers and Telegram settings come
# from /etc/hermes in its sandbox, which is read-only and outranks this.

model:
  # Hermes summarizes a conversation at half of this. The broker lists no models to ask.
  context_length: 128000

# The other toolsets need a credential or a download.
platform_toolsets:
  telegram: [terminal, file, memory, session_search, skills, todo, clarify, cronjob]

stt:
  enabled: false
