package config

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"forgegate/services/gate"
)

const commandLineOnly = "command-line-only"

// CommandLineOnly keeps the environment and the file from setting flags whose names
// mean something else to another command.
func CommandLineOnly(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		flags.Lookup(name).Annotations = map[string][]string{commandLineOnly: nil}
	}
}

func settable(flag *pflag.Flag) bool {
	_, only := flag.Annotations[commandLineOnly]
	return !flag.Changed && !only
}

// FromEnvironment gives each flag that is not set the value of FORGEGATE_<FLAG>.
func FromEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "FORGEGATE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		value := strings.TrimSpace(os.Getenv(name))
		if value == "" || !settable(flag) || err != nil {
			return
		}
		if err = flags.Set(flag.Name, value); err != nil {
			err = fmt.Errorf("%s: %w", name, err)
		}
	})
	return err
}

// Path defines a flag that names a file or folder. Its value is made absolute.
func Path(flags *pflag.FlagSet, value *string, name, usage string) {
	flags.Var((*path)(value), name, usage)
}

type path string

func (p *path) String() string { return string(*p) }
func (*path) Type() string     { return "path" }

func (p *path) Set(text string) error {
	resolved, err := resolve("", text)
	*p = path(resolved)
	return err
}

// resolve makes a path absolute, from dir. It expands "~/", since no shell does in a
// config file or in an MCP client's arguments.
func resolve(dir, text string) (string, error) {
	if rest, ok := strings.CutPrefix(text, "~/"); ok {
		home, err := os.UserHomeDir()
		return filepath.Join(home, rest), err
	}
	if text == "" || filepath.IsAbs(text) {
		return text, nil
	}
	return filepath.Abs(filepath.Join(dir, text))
}

// NewList returns a flag's value that may be repeated, or have commas between its
// items. A comma within braces belongs to a glob.
func NewList(items *[]string) pflag.Value { return &list{items: items} }

// NewRepos is NewList for globs of repositories, which it checks.
func NewRepos(globs *[]string) pflag.Value { return &repos{list{items: globs}} }

type repos struct{ list }

func (r *repos) Set(text string) error {
	if err := r.list.Set(text); err != nil {
		return err
	}
	if err := gate.CheckRepos(*r.items); err != nil {
		return fmt.Errorf("it %w", err)
	}
	return nil
}

type list struct {
	items *[]string
	set   bool
}

func (l *list) String() string { return strings.Join(*l.items, ",") }
func (*list) Type() string     { return "list" }

func (l *list) Set(text string) error {
	if !l.set {
		*l.items, l.set = nil, true
	}
	depth, start := 0, 0
	for i, r := range text + "," {
		switch {
		case r == '{':
			depth++
		case r == '}':
			depth--
		case r == ',' && depth == 0 || i == len(text):
			if item := strings.TrimSpace(text[start:i]); item != "" {
				*l.items = append(*l.items, item)
			}
			start = i + 1
		}
	}
	return nil
}

// sizeFlag is a number of bytes, written with a unit.
type sizeFlag struct {
	bytes *int64
	least int64
}

func (*sizeFlag) Type() string     { return "size" }
func (f *sizeFlag) String() string { return strconv.FormatInt(*f.bytes, 10) }

func (f *sizeFlag) Set(text string) error {
	size, err := humanize.ParseBytes(text)
	if *f.bytes = int64(size); err != nil || *f.bytes < f.least {
		return fmt.Errorf("write it as 600MB or 2GiB, and as at least %s", humanize.IBytes(uint64(f.least)))
	}
	return nil
}
