package policy

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	settingsFile = "settings.yaml"
	maxFileBytes = 1 << 20
	maxEntries   = 10_000
	maxDepth     = 10
)

// folder is the settings and Rego files of a policy folder, by their paths in it.
type folder map[string][]byte

// readFolder follows symlinks, and passes over hidden names such as .git.
func readFolder(dir string) (folder, error) {
	files, entries := folder{}, 0
	if dir == "" {
		return files, nil
	}
	// Resolved once, so that a swap of the link cannot mix two versions.
	root, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, fmt.Errorf("read the policy folder %s: %w", dir, err)
	}
	var visit func(name string, entry fs.DirEntry, err error) error
	visit = func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return fmt.Errorf("read the policy folder %s: %w", dir, err)
		}
		if entries++; entries > maxEntries || strings.Count(name, "/") > maxDepth {
			return fmt.Errorf("%s has over %d entries or %d levels: give the policy a folder of its own", dir, maxEntries, maxDepth)
		}
		if name != "." && strings.HasPrefix(entry.Name(), ".") {
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		if entry.IsDir() {
			return nil
		}
		info, err := os.Stat(filepath.Join(root, name))
		if err != nil {
			return visit(name, entry, err)
		}
		if info.IsDir() {
			return fs.WalkDir(os.DirFS(root), name, visit)
		}
		if err := files.add(root, name, info); err != nil {
			return fmt.Errorf("%s: %w", filepath.Join(dir, name), err)
		}
		return nil
	}
	return files, fs.WalkDir(os.DirFS(root), ".", visit)
}

func (f folder) add(root, name string, info fs.FileInfo) error {
	wanted, err := belongs(name)
	if !wanted {
		return err
	}
	if !info.Mode().IsRegular() || info.Size() > maxFileBytes {
		return fmt.Errorf("a policy file must be a plain file of at most %d bytes", maxFileBytes)
	}
	content, err := os.ReadFile(filepath.Join(root, name))
	if err != nil {
		return err
	}
	content, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if bytes.IndexByte(content, 0) >= 0 {
		return errors.New("it is neither UTF-8, nor UTF-16 with a byte order mark: save it as UTF-8")
	}
	f[name] = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
	return err
}

// belongs says whether a file is part of the policy. One that was surely meant to be, but
// would be passed over, is an error.
func belongs(name string) (bool, error) {
	base := strings.ToLower(path.Base(name))
	stem, _, _ := strings.Cut(base, ".")
	ext := path.Ext(base)
	isYAML := ext == ".yaml" || ext == ".yml"
	top, rest, _ := strings.Cut(name, "/")
	forTeams := rest != "" && (strings.EqualFold(top, "teams") || strings.EqualFold(top, "team"))
	switch {
	case forTeams && teamOf(name) == "" && (isYAML || ext == ".rego"):
		return false, fmt.Errorf("a team's files go in teams/NAME/, such as teams/web/%s", settingsFile)
	case path.Ext(name) == ".rego", name == settingsFile, teamOf(name) != "" && strings.Count(name, "/") == 2 && path.Base(name) == settingsFile:
		return true, nil
	case ext == ".rego" || strings.HasSuffix(base, ".rego.txt"):
		return false, fmt.Errorf("this file would not be read: end its name with %q", ".rego")
	case top != "schemas" && levenshtein.ComputeDistance(stem, "settings") <= 2 && (isYAML || slices.Contains([]string{"", ".json", ".toml", ".txt"}, ext)):
		return false, fmt.Errorf("this file would not be read: settings go in %s, at the top of the folder or in teams/NAME/", settingsFile)
	}
	return false, nil
}

// teamOf returns the team in whose folder a file is, or "".
func teamOf(name string) string {
	if parts := strings.SplitN(name, "/", 3); len(parts) == 3 && parts[0] == "teams" {
		return parts[1]
	}
	return ""
}

func (f folder) teams() []string {
	teams := map[string]bool{}
	for name := range f {
		teams[teamOf(name)] = true
	}
	delete(teams, "")
	return slices.Sorted(maps.Keys(teams))
}

func (f folder) digest() string {
	hash := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(f)) {
		hash.Write(fmt.Appendf(nil, "%q %d\n", name, len(f[name])))
		hash.Write(f[name])
	}
	return hex.EncodeToString(hash.Sum(nil))
}
