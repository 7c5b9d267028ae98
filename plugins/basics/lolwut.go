package basics

import (
	"math/rand/v2"
	"strings"

	"github.com/troupekv/troupe/plugins"
)

const usualActors, mostActors = 7, 40

// pose is an actor's head, body and legs.
type pose [3]string

func (p Plugin) lolwut(c plugins.Call) error {
	args, actors := c.Args()[1:], int64(usualActors)
	// Every version puts on the same play.
	if len(args) >= 2 && plugins.Is(args[0], "version") {
		if _, err := plugins.Int(args[1]); err != nil {
			return err
		}
		args = args[2:]
	}
	if len(args) > 0 {
		var err error
		if actors, err = plugins.Int(args[0]); err != nil {
			return err
		}
	}
	c.Reply().Verbatim("txt", curtainCall(int(min(max(actors, 1), mostActors)))+"Troupe ver. "+p.Version+"\n")
	return nil
}

func curtainCall(actors int) string {
	poses := []pose{
		{`  o   `, ` /|\  `, ` / \  `},
		{` \o/  `, `  |   `, ` / \  `},
		{`  o/  `, ` /|   `, ` / \  `},
		{` \o   `, `  |\  `, ` / >  `},
		{`      `, `  __o `, ` || \ `},
		{` \ /  `, `  |   `, ` /o\  `},
	}
	var stage pose
	for range actors {
		for row, part := range poses[rand.IntN(len(poses))] {
			stage[row] += part
		}
	}
	width := len(stage[0])
	return strings.Join([]string{
		"|" + strings.Repeat(`\_/`, width/3+2) + "|",
		")))) " + strings.Repeat(" ", width-1) + "((((",
		")))  " + stage[0] + "(((",
		"))   " + stage[1] + " ((",
		")    " + stage[2] + "  (",
		strings.Repeat("=", width+8),
		"",
	}, "\n")
}
