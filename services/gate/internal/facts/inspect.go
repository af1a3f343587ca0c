package facts

import (
	"context"
	"net/url"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/fault"
	"forgegate/services/gate/internal/gitcache"
	"forgegate/services/gate/internal/prose"
	"forgegate/services/gate/internal/secrets"
)

const (
	// MaxTextBytes limits the titles, bodies and messages of a write together, far above what any policy would allow.
	MaxTextBytes = 1 << 20
	// maxFindings bounds the secrets and the closing keywords in one write.
	maxFindings = 10_000
)

// Content is what a write would put on the forge, unmasked.
type Content struct {
	// Title and Body are nil unless the write sets them.
	Title, Body *string
	// Texts are posted beside the body. The policy sees them as further paragraphs of it.
	Texts []string
	// Branch and Tag are names that the caller chose.
	Branch, Tag string
	// Closes is text that the write does not post, but whose closing keywords it sets off.
	Closes string
	// Objects are the commits and files of a write that moves a branch.
	Objects *gitcache.Change
	// Gained are the files that come with commits from other branches, if any.
	Gained *gitcache.Change
	// OutsidePulls has, by commit, the outsider's pull request that it is from.
	OutsidePulls map[string]int32
	// IssueText is what people wrote in the branch's issue.
	IssueText string
}

// CheckSize refuses texts that are over MaxTextBytes together.
func CheckSize(texts ...string) error {
	size := 0
	for _, text := range texts {
		size += len(text)
	}
	if size > MaxTextBytes {
		return fault.Invalid("the titles, bodies and messages of this write have %d bytes, and the limit is %d", size, MaxTextBytes)
	}
	return nil
}

// InputWith returns the facts that every call has, with a masked copy of more.
func (w *World) InputWith(more *pb.Input) *pb.Input {
	if more == nil {
		return w.Input()
	}
	in := proto.CloneOf(more)
	w.MaskAll(in)
	proto.Merge(in, w.Input())
	return in
}

// Inspect returns the policy's input for a write: what planning found, what the content
// holds, and the caller's history. No secret is left in it.
func (w *World) Inspect(ctx context.Context, found *pb.Input, content Content) (*pb.Input, error) {
	if err := CheckSize(content.Texts...); err != nil {
		return nil, err
	}
	i := inspection{w: w, in: proto.CloneOf(found), clean: map[string]bool{}, secrets: map[[2]string]bool{}, closes: map[prose.Reference]bool{}, generic: map[*pb.SecretFinding]string{}}
	i.texts(content)
	if content.Objects != nil {
		if err := i.commits(ctx, content); err != nil {
			return nil, err
		}
	}
	i.in.Posts = posts(i.in, content)
	if len(i.secrets) > maxFindings || len(i.closes) > maxFindings {
		return nil, fault.Invalid("this has more than %d secrets or closing keywords, which is the limit", maxFindings)
	}
	walk(i.in, walker{text: func(_ fieldPath, text string) string { return i.mask(text) }})
	proto.Merge(i.in, w.Input())
	i.in.Write, i.in.History = true, &pb.History{PrivateReads: w.privateReads, ClosedOfOthers: found.GetHistory().GetClosedOfOthers()}
	return i.in, nil
}

// posts counts what a write makes appear on the forge. Its first reference to an issue is free, as nearly every write has one.
func posts(in *pb.Input, content Content) int32 {
	notes := 0
	// A release leaves no note on an issue. The first look spares most texts a parse.
	if content.Tag == "" && len(prose.References(in.GetTitle()))+len(prose.References(in.GetBody())) > 1 {
		referred := prose.References(prose.Paragraphs(in.GetTitle(), prose.WithoutCode(in.GetBody())))
		for old := range prose.References(prose.WithoutCode(in.GetFormerBody())) {
			delete(referred, old)
		}
		notes = len(referred)
	}
	for _, commit := range in.GetCommits() {
		notes += len(prose.References(commit.GetMessage()))
	}
	return int32(len(content.Texts) + max(notes, 1))
}

// inspection turns content into facts.
type inspection struct {
	w  *World
	in *pb.Input
	// clean has the texts that hold no secret, to save scanning them again.
	clean   map[string]bool
	secrets map[[2]string]bool
	closes  map[prose.Reference]bool
	// generic has the values of the findings in files that have no provider's format.
	generic map[*pb.SecretFinding]string
}

func (i inspection) mask(text string) string {
	if i.clean[text] {
		return text
	}
	return i.w.Mask(text)
}

func (i inspection) texts(content Content) {
	bodies := content.Texts
	if content.Title != nil {
		i.in.Title = i.prose("title", *content.Title)
		i.changes("title")
	}
	if content.Body != nil {
		bodies = append([]string{*content.Body}, bodies...)
		i.changes("body")
	}
	// Each text is rendered alone, so a code fence left open in one hides nothing in the next.
	for _, text := range bodies {
		text = i.prose("body", text)
		if len(bodies) > 1 {
			i.in.BodyParts = append(i.in.BodyParts, text)
		}
		i.in.Body, i.in.ImageHosts = prose.Paragraphs(i.in.GetBody(), text), append(i.in.ImageHosts, i.outsideHosts(text)...)
	}
	i.in.Tag = content.Tag
	i.scanWhole("tag", content.Tag)
	i.scanWhole("branch name", content.Branch)
	i.closings(content.Closes)
}

func (i inspection) changes(field string) {
	if !slices.Contains(i.in.GetChanges(), field) {
		i.in.Changes = append(i.in.Changes, field)
	}
}

// prose inspects what the forge will read as prose, and returns it masked.
func (i inspection) prose(place, text string) string {
	i.scanWhole(place, text)
	masked := i.mask(text)
	i.closings(masked)
	return masked
}

func (i inspection) scanWhole(place, text string) {
	i.clean[text] = !i.scan(text, "", func(int) string { return place })
}

func (i inspection) scan(text, path string, place func(line int) string) (found bool) {
	findings := i.w.Secrets(text)
	i.note(findings, path, place)
	return len(findings) > 0
}

func (i inspection) note(findings []secrets.Finding, path string, place func(line int) string) {
	for _, f := range findings {
		if key := [2]string{path, f.Fingerprint}; !i.secrets[key] && len(i.secrets) <= maxFindings {
			i.secrets[key] = true
			finding := &pb.SecretFinding{Kind: f.Kind, Place: place(f.Line), Path: path, Fingerprint: f.Fingerprint}
			i.in.Secrets = append(i.in.Secrets, finding)
			if f.Generic && path != "" && !strings.ContainsAny(f.Value(), "\n\x00") {
				i.generic[finding] = f.Value()
			}
		}
	}
}

func (i inspection) closings(text string) {
	for _, ref := range prose.Closings(text) {
		if ref.Repo == "" {
			ref.Repo = i.w.Repo.String()
		}
		if !i.closes[ref] && len(i.closes) <= maxFindings {
			i.closes[ref] = true
			i.in.Closes = append(i.in.Closes, &pb.Closing{Repo: ref.Repo, Number: ref.Number, InScope: i.w.Neighbour(ref.Repo) != nil})
		}
	}
}

func (i inspection) outsideHosts(text string) []string {
	return slices.DeleteFunc(prose.ImageHosts(text), func(host string) bool {
		own, err := url.Parse(i.w.host.WebURL())
		return err == nil && strings.EqualFold(host, own.Hostname())
	})
}
