package git

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"forgegate/gateways/relay"
	pb "forgegate/proto/forgegate/v1"
	"forgegate/proto/pktline"
)

const (
	// maxCommandBytes limits what comes before a push's pack.
	maxCommandBytes = 1 << 20
	// maxDrainBytes is how much of a refused push is read, so that git gets to read the refusal.
	maxDrainBytes = 4 << 30
)

// push is the start of a push, and what the client can take in its answer.
type push struct {
	header    *pb.PushRequest
	abilities []string
}

func (x *exchange) push(ctx context.Context) error {
	body, err := x.body()
	if err != nil {
		return err
	}
	p := &push{header: &pb.PushRequest{Repo: x.repo}}
	admit := func(line string) error { return x.room.Use(ctx, int64(len(line))+relay.ItemBytes) }
	if err := p.read(io.LimitReader(body, maxCommandBytes), admit); status.Code(err) == codes.Unavailable {
		return err
	} else if err != nil {
		return malformed(err)
	}
	x.w.Header().Set("Content-Type", "application/x-"+receivePack+"-result")
	// Before a large push, git sends an empty one to see whether it needs to sign in.
	if len(p.header.GetCommands()) == 0 {
		relay.Report(ctx, relay.Outcome{Operation: "push", ReadOnly: true})
		return nil
	}
	result, err := x.relayPush(ctx, p.header, body)
	relay.Report(ctx, relay.Outcome{Operation: "push", Code: status.Code(err)})
	if status.Code(err) == codes.Unauthenticated {
		return err
	}
	_, _ = io.CopyN(io.Discard, x.r.Body, maxDrainBytes)
	x.write(p.answer(outcomes(p.header.GetCommands(), result, err)))
	return nil
}

func (x *exchange) relayPush(ctx context.Context, header *pb.PushRequest, pack io.Reader) (*pb.PushResponse, error) {
	call, err := x.gate.Push(ctx)
	if err != nil {
		return nil, err
	}
	if call.Send(header) == nil {
		if err := forward(pack, func(data []byte) error { return call.Send(&pb.PushRequest{Data: data}) }); err != nil {
			return nil, err
		}
	}
	return call.CloseAndRecv()
}

func (p *push) can(ability string) bool { return slices.Contains(p.abilities, ability) }

// read asks admit for each line that it keeps.
func (p *push) read(r io.Reader, admit func(line string) error) error {
	err := pktline.Section(r, func(line string) error { return cmp.Or(admit(line), p.addCommand(line)) })
	if err != nil || !p.can("push-options") {
		return err
	}
	return pktline.Section(r, func(option string) error {
		p.header.Options = append(p.header.Options, strings.ToValidUTF8(strings.TrimSuffix(option, "\n"), "?"))
		return admit(option)
	})
}

func (p *push) addCommand(line string) error {
	// A shallow clone says where its history ends. The gate has all of it.
	if strings.HasPrefix(line, "shallow ") {
		return nil
	}
	line, abilities, first := strings.Cut(strings.TrimSuffix(line, "\n"), "\x00")
	if first {
		p.abilities = strings.Fields(abilities)
		p.header.Atomic = p.can("atomic")
	}
	fields := strings.Split(line, " ")
	if len(fields) != 3 || !utf8.ValidString(line) {
		return errors.New(`a command is not "OLD NEW REF" in UTF-8`)
	}
	p.header.Commands = append(p.header.Commands, &pb.PushCommand{OldCommit: commit(fields[0]), NewCommit: commit(fields[1]), Ref: fields[2]})
	return nil
}

func commit(id string) string {
	if strings.Trim(id, "0") == "" {
		return ""
	}
	return id
}

// answer reports each ref as updated or, if it has a reason, as not, after a message for the terminal.
func (p *push) answer(message string, reasons map[string]string) string {
	var report strings.Builder
	report.WriteString(pktline.Line("unpack ok\n"))
	for _, command := range p.header.GetCommands() {
		line := "ok " + command.GetRef()
		if reason := reasons[command.GetRef()]; reason != "" {
			line = "ng " + command.GetRef() + " " + reason
		}
		report.WriteString(pktline.Line(line[:min(len(line), pktline.MaxData-1)] + "\n"))
	}
	report.WriteString(pktline.Flush)
	if !p.can("side-band-64k") {
		return report.String()
	}
	return band(pktline.BandMessage, message) + band(pktline.BandData, report.String()) + pktline.Flush
}

func band(name, data string) string {
	var packets strings.Builder
	for part := range slices.Chunk([]byte(data), pktline.MaxData-1) {
		packets.WriteString(pktline.Line(name + string(part)))
	}
	return packets.String()
}
