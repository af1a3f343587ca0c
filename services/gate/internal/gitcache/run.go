package gitcache

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"

	"forgegate/services/gate/internal/admission"
	"forgegate/services/gate/internal/fault"
)

// inherited is all that git gets of the gate's environment.
var inherited = []string{
	"PATH", "SYSTEMROOT", "TMPDIR", "TEMP", "SSL_CERT_FILE", "SSL_CERT_DIR",
	"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy",
}

// Git understands /dev/null on Windows too.
var settings = []string{
	"core.hooksPath=/dev/null", "core.attributesFile=/dev/null", "core.quotePath=false",
	"core.fsync=none",
	// These bound git's memory. It streams a file past the threshold, unless that is stored as a delta.
	"core.bigFileThreshold=1m", "core.deltaBaseCacheLimit=6m", "core.packedGitWindowSize=4m", "core.packedGitLimit=16m",
	"pack.threads=1", "pack.windowMemory=4m", "pack.deltaCacheSize=2m", "grep.threads=1",
	"gc.auto=0", "maintenance.auto=false", "fetch.unpackLimit=1", "credential.helper=",
	"protocol.allow=never", "protocol.http.allow=always", "protocol.https.allow=always", "protocol.version=2",
	"http.followRedirects=false", "http.lowSpeedLimit=1", "http.lowSpeedTime=120",
}

// gitCommand prepares git, blind to the configuration of the machine and its user.
func gitCommand(ctx context.Context, args ...string) *exec.Cmd {
	var all []string
	for _, setting := range settings {
		all = append(all, "-c", setting)
	}
	cmd := exec.CommandContext(ctx, "git", append(all, args...)...)
	cmd.WaitDelay = time.Second
	cmd.Env = []string{
		"LC_ALL=C.UTF-8", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ATTR_NOSYSTEM=1",
		"GIT_TERMINAL_PROMPT=0", "GIT_NO_REPLACE_OBJECTS=1",
	}
	cmd.Env = append(cmd.Env, ownEnv(inherited...)...)
	return cmd
}

// ownEnv returns those of the variables that the gate's environment has.
func ownEnv(names ...string) (env []string) {
	for _, name := range names {
		if value, ok := os.LookupEnv(name); ok {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// call is one run of git.
type call struct {
	args []string
	env  []string
	in   io.Reader
	// read takes the output, and must not run git. If it returns errEnough, git is stopped and the run has succeeded.
	read func(*bufio.Reader) error
	// silent makes any error message a failure, for a command that carries on after one.
	silent bool
	// memory is what git takes beyond gitBytes.
	memory int64
}

var errEnough = errors.New("enough was read")

// exitError is git's own report of a failure.
type exitError struct {
	code   int
	stderr string
}

func (e *exitError) Error() string { return fmt.Sprintf("git exited with %d: %s", e.code, e.stderr) }

func exited(err error, code int) bool {
	exit, ok := errors.AsType[*exitError](err)
	return ok && exit.code == code
}

// firstBytes keeps the start of what is written to it.
type firstBytes struct{ kept []byte }

func (b *firstBytes) Write(p []byte) (int, error) {
	b.kept = append(b.kept, p[:min(len(p), 2000-len(b.kept))]...)
	return len(p), nil
}

func (b *firstBytes) String() string { return text(bytes.TrimSpace(b.kept)) }

// text makes a repository's bytes fit for a proto string.
func text[T string | []byte](data T) string { return strings.ToValidUTF8(string(data), "\uFFFD") }

func (s *store) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := gitCommand(ctx, args...)
	cmd.Env = append(cmd.Env, "GIT_DIR="+s.gitDir, "GIT_OBJECT_DIRECTORY="+s.objects)
	return cmd
}

// try runs git where a failure may be the fault of its input. It returns that as an *exitError.
func (s *store) try(ctx context.Context, c call) error {
	giveBack, err := admission.Child(ctx, gitBytes+c.memory)
	if err != nil {
		return err
	}
	defer giveBack()
	running, stop := context.WithCancel(ctx)
	defer stop()
	cmd := s.command(running, c.args...)
	var stderr firstBytes
	cmd.Env, cmd.Stdin, cmd.Stderr = append(cmd.Env, c.env...), c.in, &stderr
	out, err := start(cmd, startLow)
	if err != nil {
		return err
	}
	if c.read != nil {
		err = c.read(out)
	}
	if err == nil {
		_, err = out.WriteTo(io.Discard)
	}
	if err != nil {
		stop()
	}
	waited := cmd.Wait()
	switch block := blockErrorIn(stderr.String()); {
	case ctx.Err() != nil:
		return ctx.Err()
	case block != nil:
		return block
	case c.silent && strings.Contains(stderr.String(), "error: "):
		return &exitError{cmd.ProcessState.ExitCode(), stderr.String()}
	case errors.Is(err, errEnough):
		return nil
	case err != nil:
		return err
	case cmd.ProcessState.ExitCode() > 0:
		return &exitError{cmd.ProcessState.ExitCode(), stderr.String()}
	}
	return waited
}

func start(cmd *exec.Cmd, how func(*exec.Cmd) error) (*bufio.Reader, error) {
	out, err := cmd.StdoutPipe()
	if err == nil {
		err = how(cmd)
	}
	if errors.Is(err, exec.ErrNotFound) {
		return nil, fault.New(codes.Unavailable, "the gate cannot find git: install git %s or later where the gate runs", MinGitVersion)
	}
	return bufio.NewReaderSize(out, 32<<10), err
}

// run runs git where only a damaged copy makes it fail.
func (s *store) run(ctx context.Context, c call) error { return s.suspect(s.try(ctx, c)) }

// output returns all that git prints, trimmed.
func (s *store) output(ctx context.Context, in io.Reader, args ...string) (string, error) {
	var out strings.Builder
	err := s.run(ctx, call{args: args, in: in, read: into(&out)})
	return strings.TrimSpace(out.String()), err
}

func into(w io.Writer) func(*bufio.Reader) error {
	return func(r *bufio.Reader) error {
		_, err := r.WriteTo(w)
		return err
	}
}

// records reads output that end divides into records. Of each it keeps at most MaxCommitBytes.
func records(end byte, visit func(record []byte) error) func(*bufio.Reader) error {
	return func(r *bufio.Reader) error {
		var record []byte
		for {
			part, err := r.ReadSlice(end)
			record = append(record, part[:min(len(part), MaxCommitBytes-len(record))]...)
			switch {
			case errors.Is(err, bufio.ErrBufferFull):
				continue
			case errors.Is(err, io.EOF):
				return nil
			case err != nil:
				return err
			}
			if err := visit(bytes.TrimSuffix(record, []byte{end})); err != nil {
				return err
			}
			record = record[:0]
		}
	}
}

var errDamaged = fault.Later(time.Second, "the gate's copy of the repository was damaged, and will be fetched again")

// suspect takes a failure of git for damage.
func (s *store) suspect(err error) error {
	if _, ok := errors.AsType[*exitError](err); ok {
		return s.damaged(err)
	}
	return err
}

// damaged throws the copy away, which loses nothing.
func (s *store) damaged(cause error) error {
	slog.Warn("discarding a damaged git cache", "folder", s.gitDir, "cause", cause)
	s.cache.discard(s.gitDir)
	return errDamaged
}

// blame decides whether a failed try was the copy's fault. If not, it returns what fail makes of git's words.
func (s *store) blame(ctx context.Context, err error, fail func(reason string) error) error {
	exit, ok := errors.AsType[*exitError](err)
	if !ok {
		return err
	}
	if strings.Contains(exit.stderr, filepath.Base(s.gitDir)) {
		return s.damaged(err)
	}
	if err := s.run(ctx, call{args: []string{"rev-list", "--objects", "--all", "--quiet"}, memory: s.historyBytes()}); err != nil {
		return err
	}
	lines := slices.Compact(strings.Split(strings.ReplaceAll(exit.stderr, s.cache.dir, ""), "\n"))
	return fail(strings.NewReplacer("fatal: ", "", "error: ", "").Replace(strings.Join(lines, "; ")))
}
