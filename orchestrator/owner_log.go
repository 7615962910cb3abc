package orchestrator

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/sequester/sequester/internal/actor"
	"github.com/sequester/sequester/internal/problem"
)

const (
	maxStories = 5000
	// maxStoryText keeps a page within what a client takes, though JSON may make six
	// bytes of one.
	maxStoryText = 1 << 20
	oneDay       = 24 * time.Hour
)

// Stories returns the latest that match, from as many pages as it takes. With no limit,
// that is all of them.
func (o Owner) Stories(ctx context.Context, query actor.StoryQuery) (*actor.StoryPage, error) {
	all := &actor.StoryPage{Stories: []actor.Story{}, Earlier: &query}
	for wanted := query.Limit; all.Earlier != nil && (wanted == 0 || len(all.Stories) < wanted); {
		all.Earlier.Limit = max(0, wanted-len(all.Stories))
		page, err := tellStories().run(ctx, o.ledger(), *all.Earlier)
		if err != nil {
			return nil, err
		}
		all.Stories, all.Earlier = append(page.Stories, all.Stories...), page.Earlier
	}
	return all, nil
}

func tellStories() errand[actor.StoryQuery, actor.StoryPage] {
	return ownerErrand("/v1/actors/log", "Tell the authority's entries in words", (*office).tell)
}

func (o *office) tell(_ string, query actor.StoryQuery) (page actor.StoryPage, err error) {
	if query.Actor != "" {
		if query.Actor, err = actor.ParseName(query.Actor); err != nil {
			return page, err
		}
	}
	if query.Limit < 0 {
		return page, problem.Input("the limit is negative").Hint("give the number of entries that you want")
	}
	limit := min(cmp.Or(query.Limit, maxStories), maxStories)

	// Most pages lie within a day, and need not have months decrypted. One story too many
	// shows that there are earlier ones.
	var found []actor.Story
	end := cmp.Or(query.Until, time.Now())
	for _, from := range []time.Time{end.Add(-oneDay), end.Add(-8 * oneDay), query.Since} {
		whole := !from.After(query.Since)
		if whole {
			from = query.Since
		}
		if found, err = o.latest(query, from, limit+1); err != nil {
			return page, err
		}
		if whole || len(found) > limit {
			break
		}
	}

	first := len(found)
	for text := 0; first > 0 && len(found)-first < limit && text < maxStoryText; first-- {
		text += len(found[first-1].Subject) + len(found[first-1].Text)
	}
	page.Stories = append([]actor.Story{}, found[first:]...)
	if first > 0 {
		query.Until, query.BeforeEntry = found[first].Time, found[first].Entry
		page.Earlier = &query
	}
	return page, nil
}

// latest returns the last n that match from a time on, and holds at most twice as many.
func (o *office) latest(query actor.StoryQuery, from time.Time, n int) (found []actor.Story, _ error) {
	trim := func() {
		slices.SortFunc(found, inOrder)
		found = slices.Delete(found, 0, max(0, len(found)-n))
	}
	end := actor.Story{Time: query.Until, Entry: query.BeforeEntry}
	for story, err := range o.Stories(from) {
		if err != nil {
			return nil, err
		}
		switch {
		case !end.Time.IsZero() && story.Time.Sub(end.Time) > oneDay: // The days come in order.
			trim()
			return found, nil
		case !end.Time.IsZero() && inOrder(story, end) >= 0:
		case query.Actor != "" && story.Actor != query.Actor:
		case query.Denied && (story.Allowed == nil || *story.Allowed):
		default:
			if found = append(found, story); len(found) == 2*n {
				trim()
			}
		}
	}
	trim()
	return found, nil
}

// inOrder goes by time first, since entries count anew after a succession.
func inOrder(a, b actor.Story) int {
	return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Entry, b.Entry))
}
