! The Fortran module against plain loops. With an argument, it makes a bad call that has no `stat`.
module chunk_work
  use, intrinsic :: iso_fortran_env, only: int64, real32, real64
  implicit none
  integer, parameter :: n = 300
  integer :: counts(n)

contains

  subroutine count_neighbors(nearby, indices, owned_count)
    real(real64), intent(in) :: nearby(:, :)
    integer(int64), intent(in) :: indices(:)
    integer, intent(in) :: owned_count
    integer :: i
    do i = 1, owned_count
      counts(indices(i)) = count(sum((nearby - spread(nearby(:, i), 2, size(indices)))**2, 1) < 1) - 1
    end do
  end subroutine

  subroutine count_in_single_precision(nearby, indices, owned_count)
    real(real32), intent(in) :: nearby(:, :)
    integer(int64), intent(in) :: indices(:)
    integer, intent(in) :: owned_count
    call count_neighbors(real(nearby, real64), indices, owned_count)
  end subroutine
end module

program api
  use, intrinsic :: ieee_arithmetic, only: ieee_value, ieee_quiet_nan
  use cellfold
  use chunk_work
  implicit none
  real(real64), parameter :: side = 6
  real(real64) :: x(3, n)
  type(cellfold_context) :: context
  type(cellfold_box) :: cube
  integer :: stat
  character(200) :: message

  ! Multiples of 1/256, which single precision holds too.
  call random_init(repeatable=.true., image_distinct=.false.)
  call random_number(x)
  x = aint(256*side*x)/256
  cube = cellfold_make_box([side, side, side], periodic=.true.)
  call context%create(2)

  call every_layout_gives_all_pairs()
  call a_skewed_box_has_a_vector_a_column()
  call cells_hold_their_points()
  call orders_are_sorted()
  call lists_go_to_arrays_and_back()
  call reserved_room_is_fixed()
  call chunks_give_the_counts_of_a_whole_run()
  call bad_arguments_are_named()
  call openmp_gives_the_same_list()
  call context%destroy()
  print '(a)', 'the Fortran module works'

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine

  subroutine check_refused(wanted, words)
    integer, intent(in) :: wanted
    character(*), intent(in) :: words
    call check(stat == wanted .and. index(message, words) > 0, words//' is not in: '//trim(message))
  end subroutine

  logical function same(a, b)
    integer, intent(in) :: a(:), b(:)
    same = size(a) == size(b)
    if (same) same = all(a == b)
  end function

  subroutine check_pairs(list, points, rows, what)
    type(cellfold_neighbor_list), intent(in) :: list
    real(real64), intent(in) :: points(:, :)
    integer, intent(in) :: rows
    character(*), intent(in) :: what
    real(real64) :: d(size(points, 1), size(points, 2))
    integer :: numbers(size(points, 2)), i
    numbers = [(i, i=1, size(numbers))]
    call check(size(list%offsets) == rows + 1, what)
    do i = 1, rows
      d = points - spread(points(:, i), 2, size(numbers))
      d = d - side*anint(d/side)
      call check(same(list%indices(list%offsets(i):list%offsets(i + 1) - 1), &
                      pack(numbers, sum(d**2, 1) < 1 .and. numbers /= i)), what)
    end do
  end subroutine

  subroutine every_layout_gives_all_pairs()
    type(cellfold_neighbor_list) :: list
    real(real32) :: padded(5, n)
    real(real64) :: by_axis(n, 3)
    call list%create(context, 1.0_real64, sorted=.true., keep_distances=.true.)
    call list%build(x, cube)
    call check_pairs(list, x, n, 'x(3, n)')
    padded(1:5:2, :) = real(x, real32)
    call list%build(padded(1:5:2, :), cube)
    call check_pairs(list, x, n, 'a section in single precision')
    call check(size(list%distances) == 0 .and. size(list%distances_f32) == size(list%indices), 'distances_f32')
    by_axis = transpose(x)
    call list%build(transpose(by_axis), cube, owned_count=100)
    call check_pairs(list, x, 100, 'x(n, 3), with ghosts')
    call list%build(x(:, n:1:-2), cube)
    call check_pairs(list, x(:, n:1:-2), n/2, 'a backward section')
    call list%build(x(2:3, :), cellfold_make_box([side, side], .true.))
    call check_pairs(list, x(2:3, :), n, '2D')
    call list%build(x(:, :1), cube)
    call check_pairs(list, x(:, :1), 1, 'one point')
    call list%build(x(:, :0))
    call check(size(list%offsets) == 1 .and. size(list%indices) == 0, 'no points')
    call list%destroy()
  end subroutine

  subroutine a_skewed_box_has_a_vector_a_column()
    real(real64), parameter :: vectors(3, 3) = reshape([8, 0, 0, 3, 8, 0, 0, 0, 8], [3, 3])
    real(real64) :: two(3, 2)
    type(cellfold_neighbor_list) :: list
    type(cellfold_box) :: box
    box = cellfold_make_box(vectors, [.true., .true., .false.])
    two = reshape([1.0, 0.25, 1.0, 4.0, 7.75, 1.0], [3, 2])
    call list%create(context, 1.0_real64, skin=0.5_real64, half=.true., keep_vectors=.true., keep_pairs=.true.)
    call list%update(two, box)
    call check(list%rebuilt .and. same(list%pairs(:, 1), [1, 2]) .and. same(list%images(:, 1), [0, -1, 0]), 'images')
    call check(list%is_stale(two + 3*reshape([1, 0, 0, 0, 0, 0], [3, 2]), box), 'a long move')
    two(2, 1) = 0.375
    call check(.not. list%is_stale(two, box), 'a short move')
    call list%update(two, box)
    call check(.not. list%rebuilt .and. norm2(list%vectors(:, 1) - [0.0, -0.625, 0.0]) < 1d-14, 'an update')
    call list%destroy()
  end subroutine

  subroutine cells_hold_their_points()
    type(cellfold_cell_list) :: cells
    integer :: slots(n), i, s
    slots = 1 + int(x(1, :)/2) + 3*int(x(2, :)/3)
    call cells%create(context, cell_counts=[3, 2], keep_slots=.true.)
    call cells%build(x - 1, cellfold_make_box([side, side, side], .false., origin=[-1d0, -1d0, -1d0]))
    call check(same(cells%slot, slots) .and. size(cells%start) == 7, 'slots')
    do s = 1, 6
      call check(same(cells%index(cells%start(s):cells%start(s + 1) - 1), pack([(i, i=1, n)], slots == s)), 'cells')
    end do
    call cells%create(context, width=2.0_real64)
    call cells%build(real(x, real32), cube)
    call check(size(cells%start) == 28 .and. size(cells%slot) == 0, 'cells by width')
    call cells%destroy()
  end subroutine

  subroutine orders_are_sorted()
    type(cellfold_hilbert_order) :: curve
    type(cellfold_sorter) :: sorter
    real(real64) :: grid(2, 64), keys(n)
    real(real32) :: singles(3)
    integer(int64) :: wide(3)
    integer :: order(n), narrow(5), i
    grid = reshape([(modulo(i, 8) + 0.5, (i - modulo(i, 8))/8 + 0.5, i=0, 63)], [2, 64])
    call curve%create(context, keep_inverse=.true.)
    call curve%build(grid, cellfold_make_box([8d0, 8d0], .false.))
    grid = grid(:, curve%order)
    call check(all(nint(sum(abs(grid(:, 2:) - grid(:, :63)), 1)) == 1), 'each step of the curve crosses one face')
    call check(same(curve%inverse(curve%order), [(i, i=1, 64)]), 'inverse')
    call curve%destroy()

    call sorter%create(context)
    keys = x(1, :)
    call sorter%sort(keys, order)
    call check(all(keys(2:) >= keys(:n - 1)) .and. same(nint(256*keys), nint(256*x(1, order))), 'sorted doubles')
    narrow = [1, 2, -3, 5, 4]
    call sorter%sort(narrow, offsets=[1, 3, 6], descending=.true.)
    call check(same(narrow, [2, 1, 5, 4, -3]), 'segments')
    call sorter%sort(narrow(1:5:2), order(1:5:2))
    call check(same(narrow, [-3, 1, 2, 4, 5]) .and. same(order(1:5:2), [3, 1, 2]), 'sections')
    wide = [2_int64**40, -1_int64, 7_int64]
    singles = [2, -1, 1]
    call sorter%sort(wide)
    call sorter%sort(singles)
    call sorter%sort(singles(:0))
    call check(all(wide == [-1_int64, 7_int64, 2_int64**40]) .and. same(nint(singles), [-1, 1, 2]), 'other keys')
    call sorter%sort(narrow, order, stat=stat, errmsg=message)
    call check_refused(CELLFOLD_ERROR_ARGUMENT, 'order must be as long')
    call sorter%destroy()
  end subroutine

  subroutine lists_go_to_arrays_and_back()
    integer, parameter :: next(5) = [0, 1, 0, 2, 0], head(2, 2) = reshape([4, 0, 3, 0], [2, 2])
    type(cellfold_flat_lists) :: lists
    integer :: new_next(5), new_head(2, 2), ghosted(0:3, 2)
    call lists%create(context, keep_lists=.true., keep_ranks=.true.)
    ghosted = 99
    ghosted(1:2, :) = head
    call lists%flatten(next, ghosted(1:2, :))
    call check(same(lists%start, [1, 4, 4, 5, 5]) .and. same(lists%order, [4, 2, 1, 3]), 'flatten')
    call check(same(lists%list, [1, 1, 3, 1, CELLFOLD_UNLISTED]) .and. lists%rank(1) == 3, 'lists and ranks')
    new_next = 0
    call lists%link(lists%start, lists%order, new_next, new_head)
    call check(same(new_next, next) .and. all(new_head == head), 'link')
    call lists%link(lists%start, lists%order, new_next, ghosted(2:3, :))
    call check(all(ghosted(2:3, :) == head) .and. all(ghosted(0, :) == 99), 'link to a section')
    call lists%flatten([-1_int64, 1_int64], end=-1)
    call check(same(lists%order, [2, 1]), 'found heads')
    call lists%flatten([2, 1], 1, stat=stat, errmsg=message)
    call check_refused(CELLFOLD_ERROR_DATA, 'cycle')
    call check(size(lists%order) == 0, 'no lists after a failure')
    call lists%destroy()
  end subroutine

  subroutine reserved_room_is_fixed()
    type(cellfold_neighbor_list) :: list
    call list%create(context, 1.0_real64, sorted=.true.)
    call list%reserve(n, 5000_int64, kind(x))
    call list%build(x, cube)
    call check_pairs(list, x, n, 'within the room')
    call list%build(x/4, cube, stat=stat, errmsg=message)
    call check_refused(CELLFOLD_ERROR_MEMORY, '5000')
    call list%destroy()
  end subroutine

  subroutine chunks_give_the_counts_of_a_whole_run()
    type(cellfold_partition) :: chunks
    type(cellfold_neighbor_list) :: list
    integer(int64), allocatable :: owned(:), halo(:)
    integer, allocatable :: images(:, :)
    integer :: wanted(n), number
    call list%create(context, 1.0_real64)
    call list%build(x, cube)
    wanted = int(list%offsets(2:) - list%offsets(:n))
    call list%destroy()

    call chunks%create(context, 1.0_real64, 250)
    call chunks%build(x, cube)
    counts = -1
    do number = 1, int(chunks%chunk_count)
      call chunks%get_chunk(number, owned, halo, images)
      call count_neighbors(reshape([x(:, owned), x(:, halo) + side*images], [3, size(owned) + size(halo)]), &
                           [owned, halo], size(owned))
    end do
    call check(chunks%chunk_count > 1 .and. same(counts, wanted), 'chunks')
    counts = -1
    call chunks%stream(x, count_neighbors)
    call check(same(counts, wanted), 'a stream')
    counts = -1
    call chunks%build(real(x, real32), cube)
    call chunks%stream(real(x, real32), count_in_single_precision)
    call check(same(counts, wanted), 'a stream in single precision')

    call chunks%get_chunk(0, owned, stat=stat, errmsg=message)
    call check_refused(CELLFOLD_ERROR_ARGUMENT, 'number must be')
    call chunks%stream(transpose(x), count_neighbors, stat, message)
    call check_refused(CELLFOLD_ERROR_ARGUMENT, 'x must have the shape')
    call chunks%destroy()
  end subroutine

  subroutine bad_arguments_are_named()
    type(cellfold_neighbor_list) :: list
    real(real64) :: spoiled(3, n)
    call list%build(x, stat=stat, errmsg=message)
    call check_refused(CELLFOLD_ERROR_ARGUMENT, 'neighbors is NULL')
    call list%create(context, -1.0_real64, stat=stat, errmsg=message)
    call check_refused(CELLFOLD_ERROR_ARGUMENT, 'cutoff')
    call list%create(context, 1.0_real64)
    call list%build(x)
    if (command_argument_count() > 0) call list%build(transpose(x))
    call list%build(transpose(x), stat=stat, errmsg=message)
    call check_refused(CELLFOLD_ERROR_ARGUMENT, 'x must have the shape')
    call check(size(list%indices) == 0, 'no pairs after a wrong shape')
    call list%build(x, stat=stat)
    call check(stat == CELLFOLD_OK .and. size(list%indices) > 0, 'a good call after bad ones')
    spoiled = x
    spoiled(2, 8) = ieee_value(side, ieee_quiet_nan)
    call list%build(spoiled, stat=stat, errmsg=message)
    call check_refused(CELLFOLD_ERROR_DATA, 'y = NaN')
    call check(size(list%indices) == 0, 'no pairs after a failure')
    call list%destroy()
    call list%destroy()
  end subroutine

  subroutine openmp_gives_the_same_list()
    type(cellfold_context) :: team
    type(cellfold_neighbor_list) :: own, shared
    real(real32), allocatable :: many(:, :)
    logical :: has_openmp
    has_openmp = .false.
    !$ has_openmp = .true.
    call team%create(3, openmp=.true., stat=stat, errmsg=message)
    if (.not. has_openmp) then
      call check_refused(CELLFOLD_ERROR_ARGUMENT, 'without OpenMP')
      return
    end if
    allocate (many(3, 100000))
    call random_number(many)
    call own%create(context, 0.02_real64)
    call shared%create(team, 0.02_real64)
    call team%destroy()
    call own%build(many)
    call shared%build(many)
    call check(size(own%indices) > 0 .and. same(own%indices, shared%indices), 'OpenMP')
    call own%destroy()
    call shared%destroy()
  end subroutine
end program
