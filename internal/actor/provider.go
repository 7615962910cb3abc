package actor

// Providers are those that actors can be sent to.
type Providers struct {
	Providers []Provider `json:"providers"`
}

// Provider describes one, and holds nothing of its key.
type Provider struct {
	Name string `json:"name"`
	// API is anthropic, openai or openai-chat. It is empty for a provider of which only a
	// stored key is left.
	API     string `json:"api"`
	BaseURL string `json:"base_url"`
	// Model is the default, if there is one.
	Model string  `json:"model"`
	From  KeyFrom `json:"key_from"`
	// HasKey is true if a key is at hand, or none is needed. If not, Problem says why.
	HasKey  bool   `json:"has_key"`
	Problem string `json:"fault,omitempty"`
}

// KeyFrom says where the key for actors' calls is looked for.
type KeyFrom string

// The places.
const (
	FromStore       KeyFrom = "stored"
	FromEnvironment KeyFrom = "environment"
	FromFile        KeyFrom = "file"
	FromNowhere     KeyFrom = "none"
)

// KeyDeposit is a provider's key on its way to being stored.
type KeyDeposit struct {
	Provider string `json:"provider"`
	Key      string `json:"key"`
	// Keep leaves a stored key in place, and fails unless it is this one.
	Keep bool `json:"keep,omitempty"`
}
