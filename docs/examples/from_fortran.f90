! libfj from Fortran, through iso_c_binding: a loop, a histogram and a sum.
module fj
  use, intrinsic :: iso_c_binding
  implicit none

  integer(c_int), parameter :: fj_f64 = 10, fj_sum = 1

  type, bind(c) :: fj_array
    type(c_ptr) :: data
    integer(c_size_t) :: rows, columns
    integer(c_int64_t) :: stride, pitch
    integer(c_int) :: element_type, read_only
  end type

  type, bind(c) :: fj_bins
    integer(c_size_t) :: count
    real(c_double) :: low, high
    type(c_ptr) :: edges
    integer(c_int) :: kind, reserved
  end type

  interface
    type(fj_array) function fj_array_of(data, count, element_type) bind(c)
      import
      type(c_ptr), value :: data
      integer(c_size_t), value :: count
      integer(c_int), value :: element_type
    end function

    type(fj_bins) function fj_bins_uniform(count, low, high) bind(c)
      import
      integer(c_size_t), value :: count
      real(c_double), value :: low, high
    end function

    integer(c_int) function fj_for_each(range_begin, range_end, body, ctx, opts) bind(c)
      import
      integer(c_size_t), value :: range_begin, range_end
      type(c_funptr), value :: body
      type(c_ptr), value :: ctx, opts
    end function

    integer(c_int) function fj_histogram(values, bins, counts, outside, opts) bind(c)
      import
      type(fj_array), value :: values
      type(fj_bins), value :: bins
      integer(c_int64_t), intent(out) :: counts(*)
      type(c_ptr), value :: outside, opts
    end function

    integer(c_int) function fj_reduce(values, op, output, opts) bind(c)
      import
      type(fj_array), value :: values, output
      integer(c_int), value :: op
      type(c_ptr), value :: opts
    end function
  end interface
end module

module digits_loop
  use, intrinsic :: iso_c_binding
  implicit none
contains
  ! A body runs on several threads at once, so it must be recursive. Its range counts from 0.
  recursive integer(c_int) function fill_digits(range_begin, range_end, values) bind(c)
    integer(c_size_t), value :: range_begin, range_end
    real(c_double), intent(inout) :: values(*)
    integer(c_size_t) :: i
    do i = range_begin + 1, range_end
      values(i) = real(mod(i, 10_c_size_t), c_double)
    end do
    fill_digits = 0
  end function
end module

program from_fortran
  use fj
  use digits_loop
  implicit none
  integer(c_size_t), parameter :: n = 1000000, bins = 10, one = 1
  real(c_double), allocatable, target :: values(:)
  real(c_double), target :: total
  integer(c_int64_t) :: counts(bins)
  type(fj_array) :: view

  allocate (values(n))
  view = fj_array_of(c_loc(values), n, fj_f64)
  if (fj_for_each(0_c_size_t, n, c_funloc(fill_digits), c_loc(values), c_null_ptr) /= 0) error stop
  if (fj_histogram(view, fj_bins_uniform(bins, 0d0, 10d0), counts, c_null_ptr, c_null_ptr) /= 0) &
    error stop
  if (fj_reduce(view, fj_sum, fj_array_of(c_loc(total), one, fj_f64), c_null_ptr) /= 0) error stop

  print *, 'sum', total
  if (any(counts /= n/bins) .or. nint(total) /= 4500000) error stop 'incorrect result'
  deallocate (values)
end program
