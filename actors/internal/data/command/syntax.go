package command

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/troupekv/troupe/plugins"
)

// The types of an argument in COMMAND DOCS.
const (
	typeString = "string"
	typeKey    = "key"
	typeToken  = "pure-token"
	typeOneOf  = "oneof"
	typeBlock  = "block"
)

// argument is a node of the tree that a command's Syntax describes.
type argument struct {
	name, kind string
	// token is the keyword that comes before the value, or instead of one.
	token                             string
	optional, multiple, multipleToken bool
	keySpec                           int
	children                          []argument
}

var spaceBrackets = strings.NewReplacer("[", " [ ", "]", " ] ", "<", " < ", ">", " > ", "|", " | ")

// arguments parses the spec's Syntax.
func (s *Spec) arguments() ([]argument, error) {
	p := syntaxParser{words: strings.Fields(spaceBrackets.Replace(s.Syntax))}
	root := p.group("")
	if p.unbalanced {
		return nil, fmt.Errorf("the brackets in the syntax of %s do not match", s.FullName)
	}
	args := []argument{root}
	if root.kind == typeBlock && root.token == "" && !root.multiple && !root.optional {
		args = root.children
	}
	s.markKeys(args, 1+strings.Count(s.FullName, "|"))
	return args, nil
}

type syntaxParser struct {
	words      []string
	unbalanced bool
}

func (p *syntaxParser) next() (word string) {
	if len(p.words) > 0 {
		word, p.words = p.words[0], p.words[1:]
	}
	return word
}

// group reads alternatives up to the closing bracket.
func (p *syntaxParser) group(closing string) argument {
	var choices, sequence []argument
	repeats := false
	for {
		switch word := p.next(); word {
		case "[":
			sequence = appendOptional(sequence, p.group("]"))
		case "<":
			sequence = append(sequence, p.group(">"))
		case "|":
			choices, sequence = append(choices, block(sequence)), nil
		case "...":
			repeats = true
		case "]", ">", "":
			p.unbalanced = p.unbalanced || word != closing
			whole := combine(typeOneOf, "-or-", append(choices, block(sequence)))
			if repeats {
				whole.multiple, whole.multipleToken = true, whole.token != ""
			}
			return whole
		default:
			sequence = append(sequence, leaf(word))
		}
	}
}

func leaf(word string) argument {
	if word == strings.ToUpper(word) {
		return argument{name: strings.ToLower(word), kind: typeToken, token: word}
	}
	return argument{name: word, kind: typeString}
}

// appendOptional folds "a b [a b ...]" into one argument that may be repeated.
func appendOptional(sequence []argument, next argument) []argument {
	for start := len(sequence) - 1; next.multiple && start >= 0; start-- {
		if before := block(sequence[start:]); before.name == next.name && before.token == next.token && !before.optional {
			return append(sequence[:start], next)
		}
	}
	next.optional = true
	return append(sequence, next)
}

// block joins a sequence, in which a keyword becomes the token of the value after it.
func block(sequence []argument) argument {
	var joined []argument
	for _, arg := range sequence {
		if last := len(joined) - 1; last >= 0 && joined[last].isKeyword() && arg.token == "" && !arg.optional {
			arg.token, joined = joined[last].token, joined[:last]
		}
		joined = append(joined, arg)
	}
	return combine(typeBlock, "-", joined)
}

func (a argument) isKeyword() bool { return a.kind == typeToken && !a.optional && !a.multiple }

func combine(kind, separator string, children []argument) argument {
	if len(children) == 1 {
		return children[0]
	}
	var names []string
	for _, child := range children {
		names = append(names, cmp.Or(strings.ToLower(child.token), child.name))
	}
	return argument{name: strings.Join(names, separator), kind: kind, children: children}
}

// markKeys ties arguments to key specs: by their position while that is fixed
// (it is 0 afterwards), by their keyword, or by the name "key".
func (s *Spec) markKeys(args []argument, position int) {
	for i := range args {
		arg := &args[i]
		if arg.token != "" || arg.kind == typeOneOf {
			position = 0
		}
		s.markKeys(arg.children, position)
		spec := slices.IndexFunc(s.Keys, func(k plugins.KeySpec) bool { return locates(k, arg.token, position) })
		if spec < 0 && arg.name == "key" {
			spec = len(s.Keys) - 1
		}
		if spec >= 0 && arg.kind == typeString && s.Keys[spec].Use&plugins.NotKey == 0 {
			arg.kind, arg.keySpec = typeKey, spec
		}
		if position == 0 || arg.optional || arg.multiple || arg.children != nil {
			position = 0
		} else {
			position++
		}
	}
}

func locates(k plugins.KeySpec, token string, position int) bool {
	switch {
	case k.Keyword != "":
		return strings.EqualFold(k.Keyword, token)
	case k.Counted:
		return position == k.Index+1
	}
	return position > 0 && position >= k.Index && position <= k.Index+max(k.Last, 0)
}
