// Package trail is what a serving gate leaves in the data folder for the commands that
// open the same store: the settings that it judges by, and where its console is. None of it is secret.
package trail

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate"
)

// Serve names the note of `forgegate serve`.
const Serve = "serve"

// Stdio names the note of `forgegate mcp` for one agent in one working directory. It
// is also that gateway's name in the audit log, which leads from a hold back to the note.
func Stdio(agent, dir string) string {
	sum := sha256.Sum256([]byte(strings.ToLower(agent) + "\n" + dir))
	return fmt.Sprintf("stdio-%x", sum[:5])
}

// Maker names the note of the gate that made a record.
func Maker(record *pb.Record) string {
	if strings.HasPrefix(record.GetCaller(), "local:") {
		return record.GetPayload().GetGateway()
	}
	return Serve
}

// Note has the settings with which a gate last started. It outlives the gate, as holds do.
type Note struct {
	Policy gate.PolicySource `json:"policy"`
	// Forges has each forge's name and address.
	Forges     []string `json:"forges"`
	SigningKey string   `json:"signing_key"`
	Committer  string   `json:"committer"`
}

// NoteOf returns the note of a gate with that config.
func NoteOf(cfg gate.Config) Note {
	note := Note{Policy: cfg.Policy, SigningKey: cfg.SigningKey, Committer: cfg.Committer}
	for _, f := range cfg.Forges {
		note.Forges = append(note.Forges, strings.ToLower(strings.TrimRight(f.Name+" "+f.URL, "/ ")))
	}
	return note
}

// Leave writes the note of a gate that has opened, and marks its console, if it has
// one, as running until the mark is closed or the process ends.
func Leave(name string, cfg gate.Config, console string) (mark *flock.Flock, err error) {
	if err := writeNote(filepath.Join(cfg.DataDir, "gates"), name, NoteOf(cfg)); err != nil {
		return nil, fmt.Errorf("note the gate's settings in the data folder: %w", err)
	}
	Console(cfg.DataDir)
	mark = flock.New(filepath.Join(cfg.DataDir, "gates", url.QueryEscape(console)+consoleSuffix))
	if console == "" {
		return mark, nil
	}
	return mark, mark.RLock()
}

func writeNote(dir, name string, note Note) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(dir, "new-*")
	if err != nil {
		return err
	}
	if err := errors.Join(json.NewEncoder(file).Encode(note), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), filepath.Join(dir, name+".json"))
}

// Notes returns the notes in a data folder, by name.
func Notes(data string) (map[string]Note, error) {
	notes := map[string]Note{}
	for name, path := range files(data, ".json") {
		var note Note
		text, err := os.ReadFile(path)
		if err == nil {
			err = json.Unmarshal(text, &note)
		}
		if err != nil {
			return nil, fmt.Errorf("read %s, which the gate's next start writes anew: %w", path, err)
		}
		notes[name] = note
	}
	return notes, nil
}

const consoleSuffix = ".console"

// Console returns the URL of a console that is running on a data folder, or "". It
// clears away the marks of those that have ended.
func Console(data string) (address string) {
	for name, path := range files(data, consoleSuffix) {
		mark := flock.New(path)
		ended, err := mark.TryLock()
		_ = mark.Close()
		if ended {
			_ = os.Remove(path) // The next call tries again.
		} else if running, _ := url.QueryUnescape(name); err == nil {
			address = max(address, running)
		}
	}
	return address
}

func files(data, suffix string) map[string]string {
	dir, paths := filepath.Join(data, "gates"), map[string]string{}
	entries, _ := os.ReadDir(dir) // No folder, no gate so far.
	for _, entry := range entries {
		if name, ok := strings.CutSuffix(entry.Name(), suffix); ok {
			paths[name] = filepath.Join(dir, entry.Name())
		}
	}
	return paths
}
