# The README's picture of `bursar report -o html`.
.PHONY: report-picture
report-picture: $(BUILD)/bursar
	$(LUA) tests/cli/report/example.lua | $< report --from - --at 2027-03-26T00:00:00Z -o html \
		--title 'GPU-hours (generated example data)' --price h100=2.50 --price a100=1.20 --price l4=0.40 --currency EUR \
		>$(BUILD)/report.html
	tests/cli/report/browser --window-size=1100,996 --screenshot=docs/report.png $(abspath $(BUILD))/report.html
