package clients

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"sidesign/internal/achromat"
	"sidesign/internal/aigent"
	"sidesign/internal/chain"
)

const (
	maxWeight   = 1_000_000
	optionNames = "weight=N, max=P%, allow=LIST and domains=LIST"
)

var (
	domainName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[a-z0-9_.-]{2,64}$`) })

	// optionLike matches a field whose start is safe to quote, as no token looks so.
	optionLike = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[A-Za-z_-]{1,16}=[^=]`) })
)

// checkOptions finds the first fault in the options of one line.
func checkOptions(options []string) error {
	for i, option := range options {
		if err := setRule(new(chain.Rules), option); err != nil {
			return err
		}
		if slices.ContainsFunc(options[:i], sameOption(option)) {
			return fmt.Errorf("%s= is given twice; give it once, with commas in a list", optionName(option))
		}
	}
	return nil
}

// rulesFrom returns the rules that valid options make. A later one replaces an earlier.
func rulesFrom(options []string) (rules chain.Rules) {
	for _, option := range options {
		_ = setRule(&rules, option)
	}
	return rules
}

func optionName(option string) string {
	name, _, _ := strings.Cut(option, "=")
	return name
}

func sameOption(option string) func(string) bool {
	return func(other string) bool { return optionName(other) == optionName(option) }
}

func setRule(rules *chain.Rules, option string) (err error) {
	switch name, value, _ := strings.Cut(option, "="); {
	case name == "weight":
		rules.Weight, err = parseWeight(value)
	case name == "max":
		rules.MaxPercent, err = parsePercent(value)
	case name == "allow":
		rules.Allow, err = parsePermissions(value)
	case name == "domains":
		rules.Domains, err = parseDomains(value)
	case optionLike().MatchString(option):
		err = fmt.Errorf("there is no option %s=; the options are %s", name, optionNames)
	default:
		err = errors.New("expected an option, one of " + optionNames + ", with no space in it; start a comment with #")
	}
	return err
}

func parseWeight(value string) (int, error) {
	weight, err := strconv.Atoi(value)
	if err != nil || weight < 1 || weight > maxWeight {
		return 0, fmt.Errorf("weight= takes a whole number from 1 to %d", maxWeight)
	}
	return weight, nil
}

func parsePercent(value string) (int, error) {
	digits, marked := strings.CutSuffix(value, "%")
	percent, err := strconv.Atoi(digits)
	if !marked || err != nil || percent < 1 || percent > 100 {
		return 0, errors.New("max= takes a whole percentage from 1% to 100%, with its sign")
	}
	return percent, nil
}

func parsePermissions(value string) ([]chain.Permission, error) {
	var permissions []chain.Permission
	for word := range strings.SplitSeq(value, ",") {
		p := chain.Permission(word)
		if p != achromat.MayRecall && p != achromat.MayCalibrate && p != aigent.MayUse {
			return nil, errors.New("allow= takes any of recall, calibrate and aigent, with commas and no spaces between")
		}
		if !slices.Contains(permissions, p) {
			permissions = append(permissions, p)
		}
	}
	return permissions, nil
}

// parseDomains knows no list of domains, since Achromat adds to them without notice.
func parseDomains(value string) ([]string, error) {
	if value == "*" { // This lets a client out of the default.
		return nil, nil
	}
	var domains []string
	for name := range strings.SplitSeq(value, ",") {
		if !domainName().MatchString(name) {
			return nil, errors.New("domains= takes names in lower case, such as fintech, with commas and no spaces between, " +
				"or * for all")
		}
		if name = achromat.MainDomain(name); !slices.Contains(domains, name) {
			domains = append(domains, name)
		}
	}
	return domains, nil
}
