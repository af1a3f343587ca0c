// Package config gathers the settings of a run. A flag comes before its environment
// variable, and that before its key in forgegate.yaml.
package config

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"forgegate/services/gate"
)

// Settings are what all commands share.
type Settings struct {
	// File is the config file. It must exist if it was named, unless MayBeNew is set.
	File        string
	MayBeNew    bool
	Data, Store string
	Policy      gate.PolicySource
	PublicURL   string
	// CAFile is for each forge that names none of its own.
	CAFile string

	Gate, GateCA   string
	TrustedNetwork bool

	SigningKey, Committer, Webhook string

	CacheSize, Memory int64

	SettleTime time.Duration

	forges []listedForge
	signIn signInSettings
	// given has the names of the settings that did not get their default.
	given map[string]bool
}

// AddFlags defines the flags that all commands share.
func (s *Settings) AddFlags(flags *pflag.FlagSet) {
	Path(flags, &s.File, "config", "the config `FILE` (default: forgegate/forgegate.yaml in your config folder)")
	Path(flags, &s.Data, "data", "the `DIR` of the store and the git cache (default: forgegate in your data folder)")
	flags.StringVar(&s.Store, "store", "", "a postgres:// `URL` in place of SQLite; with a password, use FORGEGATE_STORE")
	Path(flags, &s.Policy.Dir, "policy", "the policy `DIR` (default: forgegate/policy in your config folder, if it exists)")
	flags.StringVar(&s.Policy.Preset, "preset", "", "the `NAME` of a preset: "+strings.Join(gate.Presets(), " or "))
	flags.Var(NewRepos(&s.Policy.Repos), "repos", "a `GLOB` of the repositories in scope, such as 'acme/*'; may be repeated")
	flags.BoolVar(&s.Policy.ReadOnly, "read-only", false, "refuse every write to a forge")
	Path(flags, &s.CAFile, "ca-file", "a PEM `FILE` with the private authority that signed the forge's certificate")
	flags.StringVar(&s.PublicURL, "public-url", "", "the `URL` at which people and agents reach the gateways")
	flags.StringVar(&s.Gate, "gate", "", "call the gate at `ADDR` (HOST:PORT, or several with commas) as FORGEGATE_TOKEN")
	Path(flags, &s.GateCA, "gate-ca", "a PEM `FILE` with the authority that signed the gate's certificate")
	flags.BoolVar(&s.TrustedNetwork, "trusted-network", false, "allow gRPC without TLS between machines")
}

// unflagged are the settings that only the environment and the file can give.
func (s *Settings) unflagged() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	Path(flags, &s.SigningKey, "signing-key", "")
	flags.StringVar(&s.Committer, "committer", "", "")
	flags.StringVar(&s.Webhook, "webhook", "", "")
	flags.Var(&sizeFlag{&s.CacheSize, 1}, "cache-size", "")
	flags.Var(&sizeFlag{&s.Memory, 512 << 20}, "memory", "")
	flags.DurationVar(&s.SettleTime, "settle-time", 0, "")
	return flags
}

// Load fills in the flags that the command line left out. known has the flags of
// all commands, since one file serves them all.
func (s *Settings) Load(flags *pflag.FlagSet, known []string) error {
	all := s.unflagged()
	all.AddFlagSet(flags)
	s.signIn.addSettings(all)
	if err := FromEnvironment(all); err != nil {
		return err
	}
	needed := s.File != "" && !s.MayBeNew
	if s.File == "" {
		s.File = inFolder(os.UserConfigDir, "forgegate.yaml")
	}
	if err := s.fromFile(all, known); err != nil && (needed || !errors.Is(err, fs.ErrNotExist)) {
		return err
	}
	s.given = map[string]bool{}
	all.VisitAll(func(flag *pflag.Flag) { s.given[flag.Name] = flag.Changed })
	if s.Data == "" {
		s.Data = inFolder(userDataDir, "")
	}
	if dir := inFolder(os.UserConfigDir, "policy"); !s.Given("policy") {
		// A folder that is there but cannot be read must stop the gate, not be left out.
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			s.Policy.Dir = dir
		}
	}
	return s.checkAddresses()
}

// Given reports whether a flag, the environment or the file set a setting.
func (s *Settings) Given(name string) bool { return s.given[name] }

func (s *Settings) checkAddresses() error {
	s.PublicURL = strings.TrimRight(s.PublicURL, "/")
	if u, ok := webAddress(s.PublicURL); s.PublicURL != "" && (!ok || u.User != nil || u.Path+u.RawQuery+u.Fragment != "") {
		return errors.New("--public-url must be a web address without a path, such as https://gate.example.com")
	}
	if _, ok := webAddress(s.Webhook); s.Webhook != "" && !ok {
		return errors.New("the webhook must be a web address that begins with https://")
	}
	return nil
}

func webAddress(text string) (*url.URL, bool) {
	u, err := url.Parse(text)
	return u, err == nil && u.Hostname() != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// StoreOnly is the config of a gate that has neither forge nor policy folder, and so
// opens whatever is wrong with those.
func (s *Settings) StoreOnly() (gate.Config, error) {
	if s.Data == "" {
		return gate.Config{}, errors.New("this user has no home folder to keep the data in: pass --data DIR")
	}
	return gate.Config{DataDir: s.Data, StoreURL: gate.Secret(s.Store), PublicURL: s.PublicURL}, nil
}

// Whole is the config of a gate that judges and performs writes. It reads the forges' credentials.
func (s *Settings) Whole() (gate.Config, error) {
	cfg, err := s.StoreOnly()
	if err != nil {
		return cfg, err
	}
	cfg.Policy, cfg.Webhook, cfg.SigningKey, cfg.Committer = s.Policy, gate.Secret(s.Webhook), s.SigningKey, s.Committer
	cfg.Settle, cfg.CacheBytes, cfg.MemoryBytes = s.SettleTime, s.CacheSize, s.Memory
	if cfg.Settle < 0 {
		return cfg, errors.New("settle-time cannot be negative: write it as 90s or 2m")
	}
	forges, err := s.Forges()
	cfg.Forges = forges.All
	for i := range cfg.Forges {
		cfg.Forges[i].CAFile = cmp.Or(cfg.Forges[i].CAFile, s.CAFile)
	}
	if !s.Given("repos") {
		cfg.Policy.Repos, cfg.Policy.ReposImplied = forges.Scope, len(forges.Scope) > 0
	}
	if err == nil {
		cfg.SignIn, err = s.signIn.config(forges)
	}
	return cfg, err
}

// inFolder returns a path in forgegate's part of one of the user's folders, or "" if the user has none.
func inFolder(folder func() (string, error), name string) string {
	dir, err := folder()
	if err != nil || !filepath.IsAbs(dir) {
		return ""
	}
	return filepath.Join(dir, "forgegate", name)
}

func userDataDir() (string, error) {
	for _, name := range []string{"XDG_DATA_HOME", "LOCALAPPDATA"} {
		if dir := os.Getenv(name); filepath.IsAbs(dir) {
			return dir, nil
		}
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "share"), err
}
