package gitcache

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	maxBusyReaders, maxIdleReaders = 16, 8
	// maxSharedBytes is the largest object that a shared reader loads. It keeps each one small, and soon free again.
	maxSharedBytes = 1 << 20
)

// errNotShared says that an object needs a process of its own.
var errNotShared = errors.New("the object takes more memory than a shared reader has")

// reader is a long-lived `git cat-file`. All calls share it, so it runs at the gate's own priority.
type reader struct {
	objects string
	cmd     *exec.Cmd
	in      io.WriteCloser
	out     *bufio.Reader
}

// readers lends them out, one object at a time.
type readers struct {
	busy chan struct{}
	mu   sync.Mutex
	idle []*reader // The most recently used is last.
}

func (p *readers) borrow(ctx context.Context, s *store) (*reader, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case p.busy <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	p.mu.Lock()
	for i, r := range slices.Backward(p.idle) {
		if r.objects == s.objects {
			p.idle = slices.Delete(p.idle, i, i+1)
			p.mu.Unlock()
			return r, nil
		}
	}
	p.mu.Unlock()
	r := &reader{objects: s.objects, cmd: s.command(s.cache.ctx, "-c", "core.deltaBaseCacheLimit=2m", "cat-file", "--batch-command")}
	r.cmd.Env = append(r.cmd.Env, blockLimit(maxSharedBytes+1))
	var err error
	if r.in, err = r.cmd.StdinPipe(); err == nil {
		r.out, err = start(r.cmd, (*exec.Cmd).Start)
	}
	if err != nil {
		<-p.busy
		return nil, err
	}
	return r, nil
}

func (p *readers) giveBack(r *reader, sound bool) {
	defer func() { <-p.busy }()
	if !sound {
		r.stop()
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, r)
	if len(p.idle) > maxIdleReaders {
		p.idle[0].stop()
		p.idle = slices.Delete(p.idle, 0, 1)
	}
}

// drop stops the idle readers of the objects below dir.
func (p *readers) drop(dir string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = slices.DeleteFunc(p.idle, func(r *reader) bool {
		below := strings.HasPrefix(r.objects, dir)
		if below {
			r.stop()
		}
		return below
	})
}

func (r *reader) stop() {
	_ = r.in.Close()
	_ = r.cmd.Process.Kill()
	_ = r.cmd.Wait()
}

// parseHeader returns an empty header for git's word that there is no such object.
func parseHeader(line string) header {
	fields := strings.Fields(line)
	if len(fields) != 3 {
		return header{}
	}
	size, _ := strconv.ParseInt(fields[2], 10, 64)
	return header{fields[0], fields[1], size}
}

// ask looks an object up, and gives its content to use unless that is nil. The header
// is empty if there is no such object. After an error the process is of no more use.
func (r *reader) ask(name string, use func(header, io.Reader)) (header, error) {
	verb := "contents "
	if use == nil {
		verb = "info "
	}
	if _, err := io.WriteString(r.in, verb+name+"\n"); err != nil {
		return header{}, err
	}
	line, err := r.out.ReadString('\n')
	if err != nil && use == nil {
		return header{}, errNotShared // Finding an abbreviation can take more memory than a reader has.
	} else if err != nil {
		return header{}, err
	}
	h := parseHeader(line)
	if h.id == "" || use == nil {
		return h, nil
	}
	// Git ends after the header if the object is a delta of a large one.
	if _, err := r.out.Peek(1); err != nil || h.size > maxSharedBytes {
		return h, errNotShared
	}
	content := &io.LimitedReader{R: r.out, N: h.size}
	use(h, content)
	if _, err := r.out.Discard(int(content.N) + 1); err != nil {
		return h, fmt.Errorf("object %s is cut short: %w", name, err)
	}
	return h, nil
}
