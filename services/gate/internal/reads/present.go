package reads

import (
	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/footer"
	"forgegate/services/gate/internal/prose"
)

// present readies a text for an agent: without the gate's footer, and with notes
// on what a person would not see in it. An outsider's footer names no agent.
func present(title, signed string, untrusted bool) (text, agent string, hidden []string) {
	text, signer := footer.Cut(signed)
	if !untrusted {
		agent = signer.Agent
	}
	for _, note := range prose.Hidden(title) {
		hidden = append(hidden, "title: "+note)
	}
	return text, agent, append(hidden, prose.Hidden(text)...)
}

func presentIssue(i *pb.Issue) {
	i.Body, i.Agent, i.Hidden = present(i.GetTitle(), i.GetBody(), i.GetUntrusted())
}

func presentPull(p *pb.PullRequest) {
	p.Body, p.Agent, p.Hidden = present(p.GetTitle(), p.GetBody(), p.GetUntrusted())
}

func presentComments(comments ...*pb.Comment) {
	for _, c := range comments {
		if c != nil {
			c.Body, c.Agent, c.Hidden = present("", c.GetBody(), c.GetUntrusted())
		}
	}
}
