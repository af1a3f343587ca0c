package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"forgegate/cmd/forgegate/internal/clients"
	"forgegate/services/gate"
)

//go:embed starter.yaml
var starterConfig string

const nextSteps = `
1. Name the forge (FORGEJO_URL and FORGEJO_TOKEN, or GITHUB_TOKEN) and the repositories in scope
   (repos, in the config). Then check them, and start the gate:

  forgegate doctor%[1]s
  forgegate serve%[1]s

2. Make a token for each agent, in the shell that will start it:

  export FORGEGATE_TOKEN=$(forgegate token create claude%[1]s)

3. Connect the agent.

%[2]s
%[3]s
With no gate running, a client can also start one of its own: forgegate mcp --agent claude%[1]s
`

func (a *app) initCommand() *cobra.Command {
	var listen string
	cmd := command("init", "Write a starting config and policy, and print each client's set-up", func(context.Context, []string) error {
		s := &a.settings
		if s.File == "" {
			return errors.New("this user has no home folder to keep the config in: pass --config FILE")
		}
		policy := cmp.Or(s.Policy.Dir, filepath.Join(filepath.Dir(s.File), "policy"))
		if err := a.writeConfig(policy, listen); err != nil {
			return err
		}
		if err := a.writePolicy(policy); err != nil {
			return err
		}
		url, flag := cmp.Or(s.PublicURL, "http://"+listen), ""
		if s.Given("config") {
			flag = fmt.Sprintf(" --config '%s'", s.File)
		}
		fmt.Fprintf(a.out, nextSteps, flag, clients.Agents(url), clients.Git(url, "OWNER/NAME"))
		return nil
	})
	cmd.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		a.settings.MayBeNew = true
		return a.load(cmd)
	}
	cmd.Flags().StringVar(&listen, "listen", defaultListen, "the `ADDR` at which the gateways will listen")
	return cmd
}

// writeConfig puts the flags that init was given below the commented starter.
func (a *app) writeConfig(policy, listen string) error {
	s := &a.settings
	keys := struct {
		Policy    string   `yaml:"policy"`
		Data      string   `yaml:"data,omitempty"`
		Preset    string   `yaml:"preset,omitempty"`
		Repos     []string `yaml:"repos,omitempty,flow"`
		ReadOnly  bool     `yaml:"read-only,omitempty"`
		PublicURL string   `yaml:"public-url,omitempty"`
		CAFile    string   `yaml:"ca-file,omitempty"`
		Listen    string   `yaml:"listen,omitempty"`
	}{
		Policy: strings.TrimPrefix(policy, filepath.Dir(s.File)+string(filepath.Separator)),
		Preset: s.Policy.Preset, Repos: s.Policy.Repos, ReadOnly: s.Policy.ReadOnly, PublicURL: s.PublicURL, CAFile: s.CAFile,
	}
	if s.Given("listen") {
		keys.Listen = listen
	}
	if s.Given("data") {
		keys.Data = s.Data
	}
	if err := os.MkdirAll(filepath.Dir(s.File), 0o700); err != nil {
		return err
	}
	encoded, err := yaml.Marshal(keys)
	if err != nil {
		return err
	}
	text := starterConfig + string(encoded)
	if kept, err := os.ReadFile(s.File); err == nil && string(kept) != text {
		if err := a.refuseFlags("since init never edits "+s.File, "repos", "preset", "read-only", "data", "ca-file"); err != nil {
			return fmt.Errorf("%w, and set it in that file", err)
		}
	}
	return a.wrote(s.File, createFile(s.File, func() (string, error) { return text, nil }))
}

// writePolicy adds nothing to a folder that has files, where a new rule could change what is in force.
func (a *app) writePolicy(dir string) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return a.wrote(dir, fs.ErrExist)
	}
	files := fstest.MapFS{}
	for name, text := range gate.StarterPolicy() {
		files[name] = &fstest.MapFile{Data: text}
	}
	return a.wrote(dir, os.CopyFS(dir, files))
}

func (a *app) wrote(name string, err error) error {
	switch {
	case errors.Is(err, fs.ErrExist):
		a.out.Linef("Kept  %s", name)
	case err != nil:
		return err
	default:
		a.out.Linef("Wrote %s", name)
	}
	return nil
}
