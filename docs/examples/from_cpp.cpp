// libfj from C++: lambdas as loop bodies, an exception, and views of a std::vector.
#include <fj.hpp>

#include <cstdio>
#include <string>
#include <vector>

namespace
{

bool summarize_digits(const std::vector<std::string> &texts)
{
    // If std::stoi throws on any thread, the loop stops and the exception arrives here.
    std::vector<int> digits(texts.size());
    fj::throw_on_error(
        fj::for_each(0, texts.size(), [&](size_t i) { digits[i] = std::stoi(texts[i]); }));

    std::vector<uint64_t> counts(10);
    fj::throw_on_error(fj_histogram(fj::view(digits), fj_bins_index(counts.size()), counts.data(),
                                    nullptr, FJ_OPTS(.max_workers = 4)));
    int squares = fj::sum(0, digits.size(), [&](size_t i) { return digits[i] * digits[i]; });
    std::printf("sum of squares %d\n", squares);
    return squares == 2850000 && counts == std::vector<uint64_t>(10, 10000);
}

} // namespace

int main()
try {
    std::vector<std::string> texts(100000);
    fj::throw_on_error(
        fj::for_each(0, texts.size(), [&](size_t i) { texts[i] = std::to_string(i % 10); }));
    return summarize_digits(texts) ? 0 : 1;
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
