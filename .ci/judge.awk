# Reads the list of expected failures, then a conformance report. Succeeds only if the report is
# whole, no suite broke, and exactly the listed cases failed.
NR == FNR {
  if ($0 !~ /^(#|$)/) listed[$0] = 0
  next
}

{ print }

/^FAIL / {
  for (name in listed) if (index($0, "FAIL " name ": ") == 1) { listed[name]++; next }
  faults = faults "\n  " $0
}

/^conformance: [1-9][0-9]* passed, [0-9]+ failed, 0 suites broken$/ { whole = 1 }

END {
  if (!whole) faults = faults "\n  a suite broke, or none ran"
  for (name in listed) if (!listed[name]) faults = faults "\n  listed, but did not fail: " name
  if (faults) print "unexpected:" faults
  exit faults != ""
}
