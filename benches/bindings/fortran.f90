! Calls through the Fortran module, beside the same from C. driver.h has the jobs.
module jobs
  use, intrinsic :: iso_c_binding
  use cellfold
  implicit none
  type(cellfold_cell_list) :: cells
  type(cellfold_neighbor_list) :: neighbors
  type(cellfold_hilbert_order) :: hilbert
  type(cellfold_sorter) :: sorter

  interface
    subroutine compare_with_c(language, job, call, user) bind(c)
      import
      character(kind=c_char), intent(in) :: language(*)
      integer(c_int32_t), value :: job
      type(c_funptr), value :: call
      type(c_ptr), value :: user
    end subroutine
  end interface

contains

  integer(c_int32_t) function run(user, job, x, count, side) bind(c)
    type(c_ptr), value :: user
    integer(c_int32_t), value :: job, count
    real(c_float), intent(in) :: x(3, count)
    real(c_double), value :: side
    type(cellfold_box) :: box
    box = cellfold_make_box([side, side, side], periodic=.true.)
    select case (job)
    case (0)
      call cells%build(x, box)
      run = cells%index(count) - 1
    case (1)
      call neighbors%build(x, box)
      run = neighbors%indices(size(neighbors%indices)) - 1
    case (2)
      call hilbert%build(x, box)
      run = hilbert%order(count) - 1
    case default
      run = last_in_order(x, count) - 1
    end select
  end function

  integer function last_in_order(floats, count)
    integer, intent(in) :: count
    real(c_float), intent(in) :: floats(count)
    real(c_float), allocatable, save :: keys(:)
    integer, allocatable, save :: order(:)
    if (allocated(order)) then
      if (size(order) /= count) deallocate (order)
    end if
    if (.not. allocated(order)) allocate (order(count))
    keys = floats
    call sorter%sort(keys, order)
    last_in_order = order(count)
  end function
end module

program bench
  use jobs
  implicit none
  type(cellfold_context) :: context
  integer :: job
  call context%create()
  call cells%create(context, width=1d0)
  call neighbors%create(context, 1d0)
  call hilbert%create(context)
  call sorter%create(context)
  do job = 0, 3
    call compare_with_c('Fortran'//c_null_char, job, c_funloc(run), c_null_ptr)
  end do
end program
