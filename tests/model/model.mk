# The model of the queue. It reads none of the product's code, so it is no part of `make test`.
.PHONY: test-model

test-model:
	@.ci/packages build model
	@tests/model/check $(BUILD)/model
