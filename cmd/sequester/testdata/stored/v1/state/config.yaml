version: 1
filter: {exclude: [vendor/], excuse: ["docs/**/*.pdf"]}
providers:
  local: {api: openai-chat, base_url: "http://127.0.0.1:9/v1", model: scripted-model}
reviewers:
  model: {host: builtin, provider: anthropic, model: scripted-model}
prices:
  scripted-model: {input: 0.25, output: 1.00}
budget: {tokens: 2_000_000}
attempts: {per_content: 2}
serve:
  concurrency: 1
  retention: {packets: forever}
authority:
  time_zone: UTC
  retention: forever
  spending: [{scope: payments, tools: [pay]}]
terminal: {owner: npub10zd0qmh8kaf736kts4gw8xly5wmsmfdukdef586r7t9mrpxmmkrshw8q68}
