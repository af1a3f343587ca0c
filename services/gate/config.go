package gate

import (
	"log/slog"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"forgegate/fair"
	"forgegate/services/gate/internal/forge"
	"forgegate/services/gate/internal/signin"
)

type (
	// Secret is a text that prints as a mask.
	Secret = forge.Credential
	// ForgeConfig names a forge and the gate's credential for it.
	ForgeConfig = forge.Config
	// SignIn says who may sign in with OAuth, and how.
	SignIn = signin.Config
	// SignInClient is an OAuth client that is registered by hand.
	SignInClient = signin.Client
)

// Forge is one forge that the gate serves.
type Forge struct {
	ForgeConfig
	// Owner is the owner of a bare repository name.
	Owner string
}

// Config is all that a gate needs. Only DataDir is required.
type Config struct {
	// Forges may be empty, for a gate that serves only handoffs, tokens and the audit log.
	Forges []Forge
	Policy PolicySource
	// DataDir holds the git cache, and the SQLite store if StoreURL is empty.
	DataDir  string
	StoreURL Secret
	// PublicURL is where people reach the console, and the issuer of OAuth tokens.
	PublicURL string
	SignIn    SignIn
	// Webhook is told of each hold, in Slack's format.
	Webhook Secret
	// SigningKey is the path of an SSH key that signs commits as Committer, "Name <email>".
	SigningKey, Committer string
	// CacheBytes caps the git cache.
	CacheBytes int64
	// MemoryBytes is what the process and its children may use. Default 1 GiB.
	MemoryBytes int64
	// Settle is how long a forge may take to show a write whose answer was lost. Default a minute.
	Settle time.Duration

	Log     *slog.Logger
	Metrics prometheus.Registerer
	Now     func() time.Time
}

func (c *Config) fillIn() {
	if c.Log == nil {
		c.Log = slog.New(slog.DiscardHandler)
	}
	if c.Metrics == nil {
		c.Metrics = prometheus.NewRegistry()
	}
	if c.MemoryBytes == 0 {
		c.MemoryBytes = fair.DefaultBudget
	}
	if c.Settle == 0 {
		c.Settle = time.Minute
	}
	if c.Now == nil {
		c.Now = time.Now
	}
}

// signInParts adds what sign-in needs of the config.
func (c *Config) signInParts(parts signin.Gate) signin.Gate {
	for _, f := range c.Forges {
		parts.Forges = append(parts.Forges, f.ForgeConfig)
	}
	if c.StoreURL == "" {
		parts.KeyDir = c.DataDir
	}
	return parts
}

// credentials are the gate's own secrets, which no write may hold.
func (c *Config) credentials() []string {
	own := append(c.SignIn.Credentials(), string(c.Webhook))
	for _, f := range c.Forges {
		own = append(own, string(f.Token), string(f.AppKey))
		// A search or a range of lines shows a key line by line.
		own = append(own, slices.DeleteFunc(strings.Fields(string(f.AppKey)), func(line string) bool { return len(line) < 40 })...)
	}
	// The password alone may be a common word, which would then be refused in every text.
	if address, err := url.Parse(string(c.StoreURL)); err == nil {
		if _, set := address.User.Password(); set {
			own = append(own, address.User.String()+"@")
		}
	}
	return own
}
