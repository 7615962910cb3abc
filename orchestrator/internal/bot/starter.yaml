# The bot {name}. It has what is declared here, and nothing else of this machine.
# After an edit, run: sequester bot provision {name}
version: 1

# The agent program. Upgrading the installed one changes nothing until this version does.
host: {host}
host_version: {version}

# The only model that it may call. The key stays outside: sequester key add PROVIDER
provider: {provider}
model: {model}

# What it is told, besides the host's own prompt.
# instructions: Answer briefly.

# Its shell's programs: `shell` has bash and the usual utilities. For compilers or git,
# name one of the config's `toolchains`.
toolchain: shell

# Its HOME and its /work are kept here, and outlast everything else.
# work_folder: ~/.local/share/sequester/bots/{name}

# It sees none of your files. Each one listed here appears as /mnt/NAME. Prefer read: what a
# bot has written, you may later run.
paths:
  # notes: {read: ~/notes}
  # site: {write: ~/src/site}

# It has no network. Whatever it can read, it can send to whatever is listed here.
egress:
  # Only these users, by their numeric ids, are heard. The broker adds the token.
  {off}telegram: {secret: telegram-token, users: [{users}]}
  # Hosts on port 443, and ports of this machine's loopback.
  # hosts: [pypi.org, files.pythonhosted.org]
  # ports: [5432]
  # APIs to which the broker adds a credential.
  # services:
  #   forge: {url: "https://api.github.com", secret: forge-token, methods: [GET]}

# A server with a port runs outside the sandbox, as you, and may have secrets. One without
# runs inside, on stdio, and may have none.
mcp:
  # calendar:
  #   command: [/usr/local/bin/calendar-mcp, --port, 8931]
  #   port: 8931
  #   secrets: {CALENDAR_TOKEN: calendar-token}

# Every tool, since the sandbox bounds what a tool can touch, and a memory of its own.
# `sequester revoke {name} SCOPE` takes one away at once, and provision never gives it back.
scopes:
  - "tool:*"
  - "memory:{name}"

budgets:
  # A bot that loops stops here until tomorrow.
  daily_tokens: 2_000_000
  # It may spend nothing. A cap is for a day, and needs a rule under the config's `authority.spending`.
  # spend: {payments: 20 USD}
  memory: 2GiB
  processes: 512

# Only names. Give each its value with: sequester secret add NAME --bot {name}
secrets:
  {off}- telegram-token
