package actor

// SecretName is a secret of a bot's, or with no bot, of `run`.
type SecretName struct {
	Name string `json:"name"`
	Bot  string `json:"bot,omitempty"`
}

// SecretQuery asks for one bot's secrets, or with no bot, for all.
type SecretQuery struct {
	Bot string `json:"bot,omitempty"`
}

// Secrets are those that are stored or declared.
type Secrets struct {
	Secrets []Secret `json:"secrets"`
}

// Secret describes one, and holds nothing of its value.
type Secret struct {
	SecretName
	// Destinations are where it is declared to go: origins of services, and mcp:SERVER.
	Destinations []string `json:"destinations"`
	// Problem is set unless it is stored for each of them.
	Problem string `json:"fault,omitempty"`
}

// SecretDeposit is a secret on its way to being stored.
type SecretDeposit struct {
	SecretName
	Value string `json:"value"`
}
