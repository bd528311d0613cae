# Prints "PASSED FAILED SKIPPED" for the output of the test runner named by -v runner=.

# The number before a word, as in "3 passed".
function before(word) {
    return match($0, "[0-9]+ " word) ? substr($0, RSTART, RLENGTH) + 0 : 0
}

# The number after a label, as in "Errors: 3".
function after(label) {
    return match($0, label " *[0-9]+") ? substr($0, RSTART + length(label)) + 0 : 0
}

{ gsub(/\033\[[0-9;]*[A-Za-z]/, "") }

runner == "pytest" && /^[= ]*[0-9]+ [a-z]+.* in [0-9.]+s/ {
    passed = before("passed") + before("xpassed")
    failed = before("failed") + before("error")
    skipped = before("skipped") + before("xfailed")
}

runner == "tap" && /^ok / { if (/# SKIP/) skipped++; else passed++ }
runner == "tap" && /^not ok / { failed++ }

# A file that cannot be loaded has no tests to fail.
runner == "jest" && /^Test(s| Suites): / { failed += before("failed") }
runner == "jest" && /^Tests: / { passed = before("passed"); skipped = before("skipped") }

runner == "karma" && /Executed [0-9]+ of/ {
    failed = before("FAILED")
    passed = after("Executed") - failed
    skipped = after("skipped")
}

runner == "go" { passed += /^ *--- PASS/; failed += /^ *--- FAIL/; skipped += /^ *--- SKIP/ }

runner == "cargo" && /^test result:/ {
    passed += before("passed")
    failed += before("failed")
    skipped += before("ignored")
}

runner == "maven" && /Tests run:.*Skipped: [0-9]+$/ {
    failed = after("Failures:") + after("Errors:")
    skipped = after("Skipped:")
    passed = after("Tests run:") - failed - skipped
}

runner == "automake" { passed += /^PASS: /; failed += /^(FAIL|XPASS|ERROR): /; skipped += /^(SKIP|XFAIL): / }

runner == "ctest" && /Test +#[0-9]+: / {
    if (/ Passed /) passed++; else if (/Skipped|Disabled/) skipped++; else failed++
}

END { print passed + 0, failed + 0, skipped + 0 }
