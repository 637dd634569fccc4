"""The class behind causal-learn's test "phsic". Importing this needs causal-learn."""

from typing import Any

from causallearn.utils.cit import NO_SPECIFIED_PARAMETERS_MSG, CIT_Base

from ..conditional import conditional_test


class PhsicTest(CIT_Base):  # type: ignore[misc]
    def __init__(self, data: Any, **options: Any) -> None:
        super().__init__(data, **options)
        self.check_cache_method_consistent("phsic", NO_SPECIFIED_PARAMETERS_MSG)
        self.assert_input_data_is_valid()

    def __call__(self, X: int, Y: int, condition_set: Any = None) -> float:
        xs, ys, given, key = self.get_formatted_XYZ_and_cachekey(X, Y, condition_set)
        if key not in self.pvalue_cache:
            sides = (self.data[:, columns] for columns in (xs, ys, given))
            self.pvalue_cache[key] = conditional_test(*sides).pvalue
        return float(self.pvalue_cache[key])
