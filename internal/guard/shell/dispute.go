package shell

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// This file knows where bash finds a command in what the parser takes for data. Such a script is never trusted to its tree alone.

// withPlainReturns gives bash's reading of a carriage return: a character like any other. To the parser it is a space.
func withPlainReturns(script string) string { return strings.ReplaceAll(script, "\r", "␍") }

// splitsExpansion reports whether a line is continued right after a dollar sign.
func splitsExpansion(script string) bool { return strings.Contains(script, "$\\\n") }

// expandsAgain reports whether bash may expand quoted text below a node, as it does in arithmetic and in "${a:-'…'}".
func expandsAgain(node syntax.Node, parentDoes bool) bool {
	switch node := node.(type) {
	case *syntax.ParamExp, *syntax.ArithmExp, *syntax.ArithmCmd, *syntax.LetClause, *syntax.CStyleLoop,
		*syntax.TestClause, *syntax.ExtGlob:
		return true
	case *syntax.Assign:
		return node.Index != nil
	case *syntax.ArrayElem:
		return node.Index != nil
	case *syntax.Stmt:
		return false
	}
	return parentDoes
}

// hidesCommand reports whether a node that is data to the parser may start a command in bash.
func hidesCommand(node syntax.Node, isExpandedAgain bool) bool {
	var text string
	switch node := node.(type) {
	case *syntax.Comment: // the parser continues the command on the next line
		return strings.HasSuffix(node.Text, "\\\n")
	case *syntax.Lit:
		text = node.Value
	case *syntax.SglQuoted:
		text = singleQuoted(node)
	}
	return isExpandedAgain &&
		slices.ContainsFunc([]string{"$(", "<(", ">(", "`"}, func(opening string) bool { return strings.Contains(text, opening) })
}

// endsEarly reports whether continued lines of a here-document join to its delimiter.
func endsEarly(document, delimiter string) bool {
	for line := range strings.Lines(document) {
		if strings.TrimSuffix(line, "\n") == delimiter {
			return true
		}
	}
	return false
}
