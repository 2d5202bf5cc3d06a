package permission

import (
	"math"
	"math/big"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// exactNumber converts a JSON number if CEL can hold it to the digit. A double holds a decimal that it prints back as:
// 50.10, but not 50.000000000000000001.
func exactNumber(text string) (ref.Val, bool) {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return types.Int(n), true
	}
	if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return types.Uint(n), true
	}
	const maxDigits, maxExponent = 400, 4 // These are more than any double needs, and still cheap to expand.
	_, exponent, scaled := strings.Cut(strings.ToLower(text), "e")
	if len(text) > maxDigits || len(exponent) > maxExponent || !scaled && !strings.Contains(text, ".") {
		return nil, false
	}
	written, ok := new(big.Rat).SetString(text)
	double, err := strconv.ParseFloat(text, 64)
	if !ok || err != nil {
		return nil, false
	}
	// From here up, CEL rounds an integer that it compares with a double.
	if math.Abs(double) >= 1<<53 && written.IsInt() {
		if whole := written.Num(); whole.IsInt64() || whole.IsUint64() {
			return exactNumber(whole.String())
		}
	}
	printed, _ := new(big.Rat).SetString(strconv.FormatFloat(double, 'e', -1, 64))
	return types.Double(double), written.Cmp(printed) == 0
}
