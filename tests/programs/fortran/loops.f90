! SPDX-License-Identifier: Apache-2.0
! flang's kernels call a device runtime for their teams, threads and loops. Every iteration runs
! once, on several threads, from any launcher.
!
! FLAGS: -fopenmp-version=52
! ENV: OMP_NUM_THREADS=4 KMP_BLOCKTIME=0
include 'check.inc'

program loops
  use checks
  use omp_lib
  implicit none
  integer, parameter :: n = 103

  call require_device()
  call threads_are_used()
  call deferred_loop()
  call run_all()
  !$omp parallel num_threads(2)
  call run_all()
  !$omp end parallel
  call check_nothing_mapped()

contains

  recursive subroutine run_all()
    call combined_loop(1)
    call combined_loop(3)
    call combined_loop(200)
    call collapsed_loops()
    call nested_constructs()
    call phases_are_ordered()
    call ordered_loop()
    call tasks_and_sections()
    call routines_describe_device()
  end subroutine

  subroutine threads_are_used()
    integer :: i, thread(n), team(n)

    !$omp target teams distribute parallel do map(from: thread)
    do i = 1, n
      thread(i) = omp_get_thread_num()
    end do
    call check(minval(thread) == 0 .and. maxval(thread) == 3, 'four threads share the loop')

    !$omp target teams distribute parallel do num_teams(3) thread_limit(2) num_threads(2) &
    !$omp& map(from: thread, team)
    do i = 1, n
      thread(i) = omp_get_thread_num()
      team(i) = omp_get_team_num()
    end do
    call check(maxval(team) == 2 .and. maxval(thread) == 1, 'three teams of two share the loop')
  end subroutine

  subroutine deferred_loop()
    integer :: i, visits(n)

    visits = 0
    !$omp target teams distribute parallel do num_teams(2) num_threads(2) nowait map(visits)
    do i = 1, n
      visits(i) = visits(i) + 1
    end do
    !$omp taskwait
    call check(all(visits == 1), 'a deferred loop')
  end subroutine

  recursive subroutine combined_loop(teams)
    integer, intent(in) :: teams
    integer :: i, visits(n), total, most
    integer(8) :: wide
    real(8) :: half

    visits = 0
    total = 0
    most = 0
    half = 0
    !$omp target teams distribute parallel do num_teams(teams) reduction(+: total, half) &
    !$omp& reduction(max: most)
    do i = n, 1, -1
      visits(i) = visits(i) + 1
      total = total + i
      half = half + 0.5d0
      most = max(most, i)
    end do
    call check(all(visits == 1) .and. total == n * (n + 1) / 2, 'a combined loop')
    call check(half == n / 2d0 .and. most == n, 'several reductions')

    total = 0
    !$omp target teams distribute num_teams(teams) reduction(+: total)
    do wide = 2_8**33, 2_8**33 + 2 * (n - 1), 2
      total = total + 1
    end do
    call check(total == n, 'a reduction among teams, with a 64-bit counter')
  end subroutine

  recursive subroutine collapsed_loops()
    integer :: i, j, grid(7, 5)

    grid = 0
    !$omp target teams distribute parallel do collapse(2) num_teams(2)
    do j = 1, 5
      do i = 1, 7
        grid(i, j) = grid(i, j) + i + 7 * (j - 1)
      end do
    end do
    !$omp target teams loop
    do j = 1, 5
      grid(1, j) = grid(1, j) + 100
    end do
    grid(1, :) = grid(1, :) - 100
    call check(all(reshape(grid, [35]) == [(i, i = 1, 35)]), 'collapsed loops')
  end subroutine

  recursive subroutine nested_constructs()
    integer :: i, j, row, sums(5)

    !$omp target teams distribute num_teams(2) private(row) map(from: sums)
    do j = 1, 5
      row = 0
      !$omp parallel do num_threads(2) reduction(+: row)
      do i = 1, n
        row = row + j
      end do
      sums(j) = row
    end do
    call check(all(sums == [(j * n, j = 1, 5)]), 'a parallel loop in a distributed one')
  end subroutine

  ! The second loop reads what a slow thread wrote in the first.
  recursive subroutine phases_are_ordered()
    integer :: i, first(n), second(n)
    real(8) :: start

    first = 0
    !$omp target parallel num_threads(3) private(start) map(to: first) map(from: second)
    !$omp do
    do i = 1, n
      start = omp_get_wtime()
      do while (i == n .and. omp_get_wtime() < start + 0.01d0)
      end do
      first(i) = i
    end do
    !$omp do
    do i = 1, n
      second(i) = first(n + 1 - i)
    end do
    !$omp end target parallel
    call check(all(second == [(i, i = n, 1, -1)]), 'a loop ends with a barrier')
  end subroutine

  recursive subroutine ordered_loop()
    integer :: i, next, order(n)

    next = 0
    !$omp target map(tofrom: next) map(from: order)
    !$omp parallel do ordered num_threads(3)
    do i = 1, n
      !$omp ordered
      next = next + 1
      order(next) = i
      !$omp end ordered
    end do
    !$omp end target
    call check(all(order == [(i, i = 1, n)]), 'an ordered loop')
  end subroutine

  recursive subroutine tasks_and_sections()
    integer :: i, marks(6), entries

    marks = 0
    entries = 0
    !$omp target map(tofrom: marks, entries)
    !$omp parallel num_threads(3)
    !$omp sections
    !$omp section
    marks(5) = marks(5) + 1
    !$omp section
    marks(6) = marks(6) + 1
    !$omp end sections
    !$omp critical
    entries = entries + 1
    !$omp end critical
    !$omp single
    do i = 1, 4
      !$omp task firstprivate(i) shared(marks)
      marks(i) = marks(i) + 1
      !$omp end task
    end do
    !$omp end single
    !$omp end parallel
    !$omp end target
    call check(all(marks == 1) .and. entries == 3, 'sections, critical regions and tasks')
  end subroutine

  recursive subroutine routines_describe_device()
    integer :: i, device(n), level
    logical :: initial

    !$omp target device(1) map(from: initial, level)
    initial = omp_is_initial_device()
    level = omp_get_level()
    !$omp end target
    !$omp target teams distribute parallel do device(2) num_threads(2) map(from: device)
    do i = 1, n
      device(i) = omp_get_device_num()
    end do
    call check(.not. initial .and. level == 0 .and. all(device == 2), 'routines in a kernel')
  end subroutine
end program
