package gate

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	pb "forgegate/proto/forgegate/v1"
)

// slackText keeps an agent's words from becoming a mention or a link.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@\u200b", "://", ":\u200b//")

// announcer posts each hold to a Slack-compatible webhook, once and in the background.
// The hold is in the inbox whatever becomes of that.
func (g *Gate) announcer(webhook Secret) func(*pb.Approval, string) {
	return func(approval *pb.Approval, link string) {
		if webhook == "" {
			return
		}
		text := fmt.Sprintf("%s asks, in %s: %.200s", approval.GetCaller().GetAgent(), approval.GetRepo(), approval.GetSummary())
		g.background.Go(func() {
			if err := post(context.WithoutCancel(g.ctx), webhook, slackText.Replace(text)+"\n"+link); err != nil {
				g.log.Error("the webhook was not told of a hold", "operation", approval.GetId(), "error", err)
			}
		})
	}
}

func post(ctx context.Context, webhook Secret, text string) (err error) {
	defer func() {
		// The address is the webhook's secret.
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
	}()
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	body, err := json.Marshal(map[string]string{"text": text})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, string(webhook), bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	if response.StatusCode >= http.StatusMultipleChoices {
		err = errors.New("it answered " + response.Status)
	}
	return errors.Join(err, response.Body.Close())
}
