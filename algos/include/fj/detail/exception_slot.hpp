/* Transports the first C++ exception of a call from any thread to the caller. */
#ifndef FJ_DETAIL_EXCEPTION_SLOT_HPP
#define FJ_DETAIL_EXCEPTION_SLOT_HPP

#include <fj/base.h>

#include <exception>
#include <utility>

class fj_exception_slot_
{
  public:
    /* Returns function(), or FJ_ECANCELED if it throws. */
    template <class Function> int run(Function &&function)
    {
#ifdef __cpp_exceptions
        try {
            return function();
        } catch (...) {
            std::exception_ptr exception = std::current_exception();
            /* pthread_cancel and pthread_exit have no exception object, and must keep unwinding. */
            if (!exception)
                throw;
            /* Relaxed: the caller reads first_ after it has joined every thread of the call. */
            if (!__atomic_exchange_n(&is_claimed_, true, __ATOMIC_RELAXED))
                first_ = std::move(exception);
            return FJ_ECANCELED;
        }
#else
        return function();
#endif
    }

    bool has_exception() const
    {
        return __atomic_load_n(&is_claimed_, __ATOMIC_RELAXED);
    }

    /* After the call: rethrows the stored exception if there is one, else returns `status`. */
    int rethrow_or_return(int status)
    {
        if (first_)
            std::rethrow_exception(first_);
        return status;
    }

  private:
    std::exception_ptr first_;
    bool is_claimed_ = false;
};

#endif
