package gitcache

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"forgegate/proto/pktline"
	"forgegate/services/gate/internal/fault"
)

// Push moves the forge's branch, if it is still at the old commit, and fails with fault.ErrStale if not. The error wraps
// fault.ErrAnswerLost only if reading the branch could not confirm that it landed.
func (ch *Change) Push(ctx context.Context) error {
	if ch.onForge {
		return errors.New("a pull request's commits cannot be pushed")
	}
	if ch.unchanged {
		return nil
	}
	pack := &spool{cache: ch.view.cache}
	defer pack.remove()
	if err := ch.writePack(ctx, pack); err != nil {
		return err
	}
	if err := ch.send(ctx, pack.Reader()); err != nil {
		if err = ch.settle(context.WithoutCancel(ctx), err); err != nil {
			return err
		}
	}
	if main := ch.view.store; len(ch.commits) > 0 {
		if err := main.try(ctx, indexPack(pack.Reader(), ch.received)); err != nil {
			slog.Warn("a pushed commit was not cached, and will be fetched", "error", err)
		}
		main.cache.tidy(main, true)
	}
	return nil
}

// rejection is the forge's explicit no.
type rejection struct{ reason string }

func (r *rejection) Error() string { return r.reason }

// send returns nil only for an explicit "ok": a refused push is a 200 too.
func (ch *Change) send(ctx context.Context, pack *io.SectionReader) error {
	// A minute for the forge, and a second for every 256 KB.
	ctx, cancel := context.WithTimeout(ctx, time.Minute+time.Duration(pack.Size()>>18)*time.Second)
	defer cancel()
	f, ref := ch.store.format, "refs/heads/"+ch.Update.GetBranch()
	command := pktline.Line(fmt.Sprintf("%s %s %s\x00 report-status side-band-64k quiet object-format=%s",
		f.orZeros(ch.Update.GetOldCommit()), f.orZeros(ch.Update.GetNewCommit()), ref, f)) + pktline.Flush
	body := io.MultiReader(strings.NewReader(command), pack)
	resp, err := ch.view.remote.send(ctx, "git-receive-pack", body, int64(len(command))+pack.Size())
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return unreachable(err)
	} else if err != nil {
		return lost(err)
	}
	defer resp.Body.Close()
	switch {
	case resp.StatusCode >= http.StatusInternalServerError:
		return lost(fmt.Errorf("status %d", resp.StatusCode))
	case resp.StatusCode != http.StatusOK:
		return refusal(resp)
	}
	return readReport(bufio.NewReader(io.LimitReader(resp.Body, 8<<20)), ref)
}

func lost(cause error) error {
	return fmt.Errorf("%w: %w", fault.ErrAnswerLost, unreachable(cause))
}

func readReport(answer *bufio.Reader, ref string) error {
	var report strings.Builder
	var messages firstBytes
	// However the answer ends, only a line about the ref counts.
	_ = pktline.Section(answer, func(packet string) error {
		if data, ok := strings.CutPrefix(packet, pktline.BandData); ok {
			report.WriteString(data)
		} else if packet != "" {
			_, _ = messages.Write([]byte(packet[1:]))
		}
		return nil
	})
	_, _ = answer.Peek(1) // Reaching the end keeps the connection for the next call.
	outcome := lost(errors.New("its answer to the push has no report"))
	_ = pktline.Section(strings.NewReader(report.String()), func(line string) error {
		line = strings.TrimSuffix(line, "\n")
		if reason, ok := strings.CutPrefix(line, "ng "+ref+" "); ok {
			outcome = &rejection{strings.Join(strings.Fields(strings.ReplaceAll(messages.String(), "error:", "")+" ("+text(reason)+")"), " ")}
		} else if line == "ok "+ref {
			outcome = nil
		}
		return nil
	})
	return outcome
}

// settle reads the branch to learn what became of a push that was not acknowledged.
func (ch *Change) settle(ctx context.Context, failure error) error {
	rejected, explicit := errors.AsType[*rejection](failure)
	if !explicit && !errors.Is(failure, fault.ErrAnswerLost) {
		return failure
	}
	now, err := ch.view.remote.refs(ctx, ch.store.format)
	branch := ch.Update.GetBranch()
	switch {
	case err == nil && !explicit && now.heads[branch] == ch.Update.GetNewCommit():
		return nil
	case !explicit:
		// The forge may still be at work on it, or another commit may be on top already.
		return failure
	case err == nil && now.heads[branch] != ch.Update.GetOldCommit():
		return fault.ErrStale
	}
	return fault.Conflict("the forge refused the update of branch %q: %s", branch, rejected.reason)
}
