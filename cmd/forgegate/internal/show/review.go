package show

import (
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	pb "forgegate/proto/forgegate/v1"
)

// Approval prints all that a held write would do.
func (p *Printer) Approval(a *pb.Approval) {
	var clearable []string
	for _, clearance := range a.GetClearable() {
		clearable = append(clearable, clearance.Permits())
	}
	p.Fields(
		"Approval", a.GetId(), "State", a.GetState(), "Write", a.GetSummary(), "Repository", a.GetRepo(),
		"Agent", a.GetCaller().GetAgent()+" ("+a.GetCaller().GetName()+", via "+a.GetVia()+")",
		"Asked", Time(a.GetCreatedAt()), "Expires", Time(a.GetExpiresAt()), "Decided by", a.GetDecidedBy(), "Reason", a.GetReason(),
		"Waits behind", a.GetBehind(), "Made", a.GetResult().GetUrl(), "Can be cleared", strings.Join(clearable, "; "), "SHA-256", a.GetSha256(),
	)
	p.Linef("")
	p.Violations("held", a.GetHolds())
	p.Quote("The agent's own words, which nothing has checked", a.GetAsk())
	p.Linef("")
	p.outline("", a.GetPlan().ProtoReflect())
	p.Quote("Diff", a.GetDiff())
	for _, follower := range a.GetFollowers() {
		p.Linef("")
		p.Linef("Waiting behind this, as %s (%s): %s", follower.GetId(), follower.GetState(), follower.GetSummary())
		p.outline("  ", follower.GetPlan().ProtoReflect())
	}
}

// outline prints every field that is set, so that a new kind of plan cannot hide a part of itself.
func (p *Printer) outline(indent string, message protoreflect.Message) {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if !message.Has(field) {
			continue
		}
		if value := message.Get(field); !field.IsList() {
			p.entry(indent, field, value)
		} else {
			for j := range value.List().Len() {
				p.entry(indent, field, value.List().Get(j))
			}
		}
	}
}

func (p *Printer) entry(indent string, field protoreflect.FieldDescriptor, value protoreflect.Value) {
	name := indent + strings.ReplaceAll(string(field.Name()), "_", " ")
	switch {
	case field.Message() != nil:
		p.Linef("%s:", name)
		p.outline(indent+"  ", value.Message())
	case strings.Contains(value.String(), "\n"):
		p.Linef("%s:", name)
		p.barred(indent+"  ", value.String())
	default:
		p.Linef("%s: %s", name, value.String())
	}
}

// Handoff prints an instruction, and its result if it has one.
func (p *Printer) Handoff(h *pb.Handoff) {
	i := h.GetInstruction()
	p.Fields(
		"Handoff", i.GetId(), "State", h.GetState(), "Task", i.GetTaskName(), "Source", Source(i), "Target", i.GetTarget(),
		"Workspace", i.GetWorkspace(), "Saved", Time(i.GetSavedAt()), "Released by", h.GetReleasedBy(),
		"Answered", Time(h.GetResult().GetSubmittedAt()), "Accepted by", h.GetAcceptedBy(), "SHA-256", h.GetSha256(),
	)
	if repos := h.GetPrivateRepos(); len(repos) > 0 {
		p.Linef("")
		p.Linef("Its authors had read these private repositories: %s.", strings.Join(repos, ", "))
		p.Linef("Whoever reads this handoff counts as having read them.")
	}
	p.Quote("Instruction", i.GetBody())
	p.Quote("Result from "+h.GetResult().GetSource(), h.GetResult().GetBody())
}

// Source names the agent that saved an instruction, and whose it is.
func Source(i *pb.Instruction) string {
	if owner := i.GetSourceOwner(); owner != "" && owner != i.GetSource() {
		return i.GetSource() + " (" + owner + ")"
	}
	return i.GetSource()
}
