version: 1
host: hermes
host_version: 0.19.0
provider: local
model: scripted-model
egress:
  services:
    forge: {url: "https://forge.example", secret: forge-token}
scopes: ["tool:*", "memory:helper"]
secrets: [forge-token]
