! Replaces the head and next loop of a molecular dynamics code, in two steps, and checks that the energy stays the same.
program head_and_next
  use cellfold
  implicit none
  integer, parameter :: dp = kind(1d0), n = 4000, m = 8
  real(dp), parameter :: side = 20, cutoff = side/m
  real(dp) :: x(3, n), energies(3)
  type(cellfold_context) :: context
  type(cellfold_box) :: box

  call random_init(repeatable=.true., image_distinct=.false.)
  call random_number(x)
  x = side*x
  box = cellfold_make_box([side, side, side], periodic=.true.)
  call context%create(threads=2)

  energies = [with_head_and_next(), with_a_cell_list(), with_a_neighbor_list()]
  print '(a, f14.6)', 'head and next:', energies(1), 'cell list:    ', energies(2), 'neighbor list:', energies(3)
  call context%destroy()
  if (any(abs(energies - energies(1)) > 1d-10*energies(1))) error stop 'the energies differ'

contains

  ! The old code.
  real(dp) function with_head_and_next() result(energy)
    integer :: head(m**3), next(n), cell, side_cell, i, j
    head = 0
    do i = 1, n
      cell = number_of(int(x(:, i)/cutoff))
      next(i) = head(cell)
      head(cell) = i
    end do

    energy = 0
    do cell = 1, m**3
      do side_cell = 0, 26
        i = head(cell)
        do while (i /= 0)
          j = head(beside(cell, side_cell))
          do while (j /= 0)
            if (i < j) energy = energy + pair_energy(i, j)
            j = next(j)
          end do
          i = next(i)
        end do
      end do
    end do
  end function

  ! The same cells, with the same numbers. Each walk becomes a counted loop.
  real(dp) function with_a_cell_list() result(energy)
    type(cellfold_cell_list) :: cells
    integer :: cell, side_cell, other, a, b
    call cells%create(context, cell_counts=[m, m, m])
    call cells%build(x, box)  ! once a time step

    energy = 0
    associate (start => cells%start, index => cells%index)
      do cell = 1, m**3
        do side_cell = 0, 26
          other = beside(cell, side_cell)
          do a = start(cell), start(cell + 1) - 1
            do b = start(other), start(other + 1) - 1
              if (index(a) < index(b)) energy = energy + pair_energy(index(a), index(b))
            end do
          end do
        end do
      end do
    end associate
    call cells%destroy()
  end function

  ! No cells at all.
  real(dp) function with_a_neighbor_list() result(energy)
    use, intrinsic :: iso_fortran_env, only: int64
    type(cellfold_neighbor_list) :: list
    integer(int64) :: at
    integer :: i
    call list%create(context, cutoff, skin=0.3_dp, half=.true.)
    call list%update(x, box)  ! once a time step; it builds only when it has to

    energy = 0
    do i = 1, n
      do at = list%offsets(i), list%offsets(i + 1) - 1
        energy = energy + pair_energy(i, list%indices(at))
      end do
    end do
    call list%destroy()
  end function

  integer function number_of(place)
    integer, intent(in) :: place(3)
    number_of = 1 + sum(modulo(place, m)*[1, m, m*m])
  end function

  ! One of the 27 cells around a cell, itself included.
  integer function beside(cell, which)
    integer, intent(in) :: cell, which
    beside = number_of((cell - 1)/[1, m, m*m] + modulo(which/[1, 3, 9], 3) - 1)
  end function

  real(dp) function pair_energy(i, j)
    integer, intent(in) :: i, j
    real(dp) :: d(3)
    d = x(:, j) - x(:, i)
    pair_energy = max(1 - norm2(d - side*anint(d/side))/cutoff, 0.0_dp)**2
  end function
end program
