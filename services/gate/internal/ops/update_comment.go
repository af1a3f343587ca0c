package ops

import (
	"context"
	"fmt"
	"strings"

	pb "forgegate/proto/forgegate/v1"
	"forgegate/services/gate/internal/facts"
	"forgegate/services/gate/internal/footer"
	"forgegate/services/gate/internal/forge"
)

var updateComment = operation[*pb.UpdateCommentRequest]{
	describe: func(req *pb.UpdateCommentRequest) (Intent, error) {
		return Intent{Action: "update_comment", Comment: req.GetCommentId(), Draft: Draft{Body: &req.Body}}, nil
	},
	plan: planCommentEdit,
	step: step[*pb.CommentEdit]{apply: viaAPI(forge.Writer.EditComment), find: findCommentEdit},
}

func planCommentEdit(ctx context.Context, w *facts.World, req *pb.UpdateCommentRequest, d Draft) (*Write, error) {
	write, id := newWrite(d), req.GetCommentId()
	comment, number, err := w.Forge.Comment(ctx, w.Repo, id)
	if err != nil {
		return nil, err
	}
	own, err := w.OwnsText(ctx, w.Key.Comment(id), comment.GetBody())
	if err != nil {
		return nil, err
	}
	if footer.Strip(comment.GetBody()) == *d.Body {
		write.Unchanged = &pb.WriteResult{Number: number, CommentId: id, Note: "The comment reads so already."}
	}
	write.Facts.Target = &pb.TargetFacts{Kind: "comment", Number: number, Own: own}
	write.Replaced = &pb.FormerState{Body: &comment.Body}
	if write.Unchanged == nil {
		if err := write.lookAtReplacedTexts(ctx, w, w.Key.Comment(id)); err != nil {
			return nil, err
		}
	}
	write.Summary = fmt.Sprintf("Rewrite comment %d on #%d", id, number)
	write.Plan = &pb.Plan{Change: &pb.Plan_CommentEdit{CommentEdit: &pb.CommentEdit{CommentId: id, Body: sign(w, *d.Body)}}}
	return write, nil
}

func findCommentEdit(ctx context.Context, w *facts.World, edit *pb.CommentEdit, marker forge.Marker) (*pb.WriteResult, error) {
	comment, _, err := w.Forge.Comment(ctx, w.Repo, edit.GetCommentId())
	if err != nil || !strings.Contains(comment.GetBody(), marker.Text) {
		return nil, err
	}
	return &pb.WriteResult{CommentId: comment.GetId()}, nil
}
