#:include 'macros.fpp'
#:include 'physics.fpp'

!> A whole stage in one pass over memory, for a processor with caches. It has the formulas of `face_flux`, `divergence`
!> and `runge_kutta` in another order: a tile of cells is worked through row by row, each cell is reconstructed once for
!> both its edges, and edges and fluxes wait in small buffers until the neighbouring row needs them.
!>
!> A row is `count` cells from (first, j, k) on. Along x it is longer by the cells and the face beyond its ends.
module rows
    use switches
    use faces
    use directions, only: along
    use divergence, only: cell_rates
    use reconstruction, only: place_on
    use runge_kutta, only: advance_cell
    use ${getvar('FACE_MODULE', 'godunov')}$, only: edge_values, flux_between, group_size, num_edge_values
    $:use_each('ON_SOURCES')
    implicit none

    integer, parameter :: row_room = ${getvar('ROW_ROOM', 136)}$, tile_rows = ${getvar('TILE_ROWS', 1)}$
    logical, parameter :: stores_rates = ${flag('STORES_RATES')}$, has_given_faces = ${flag('HAS_GIVEN_FACES')}$

    ! The buffers have a slot for the row along x, two that take turns along y, and a ring of a tile's rows along z.
    integer, parameter :: num_slots = merge(1, merge(3, 4 + tile_rows, num_dims == 2), num_dims == 1)

    ! Rows of `ends`, which has a column for each axis: its last face, its open ones, and how many each boundary gives.
    integer, parameter :: last_face = 1, open_low = 2, open_high = 3, given_low = 4, given_high = 5

contains

    subroutine reconstruct_row(prim, constants, weno_table, tuning, first, count, j, k, axis, lows, highs)
        $:GPU_ROUTINE(parallelism='[vector]')
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), constants(:, :), weno_table(i0:, :, :), tuning(:)
        integer, intent(in) :: first, count, j, k, axis
        real(wp), intent(inout) :: lows(row_room, num_edge_values), highs(row_room, num_edge_values)
        integer :: base

        do base = 0, num_edge_values - 1, group_size  ! the last group may overlap the one before it
            call reconstruct_group(prim, constants, weno_table, tuning, first, count, j, k, axis, &
                                   min(base, num_edge_values - group_size), lows, highs)
        end do
    end subroutine reconstruct_row

    subroutine reconstruct_group(prim, constants, weno_table, tuning, first, count, j, k, axis, base, lows, highs)
        $:GPU_ROUTINE(parallelism='[vector]')
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), constants(:, :), weno_table(i0:, :, :), tuning(:)
        integer, intent(in) :: first, count, j, k, axis, base
        real(wp), intent(inout) :: lows(row_room, num_edge_values), highs(row_room, num_edge_values)
        real(wp) :: low(group_size), high(group_size)
        integer :: n, v

        $:GPU_LOOP(parallelism='[vector]', private='[low, high, v]')
        do n = 1, count
            call edge_values(prim, constants, weno_table, tuning, first + n - 1, j, k, axis, 0, base, group_size, high, low)
            do v = 1, group_size
                highs(n, base + v) = high(v)
                lows(n, base + v) = low(v)
            end do
        end do
    end subroutine reconstruct_group

    !> The faces after the row's cells. `highs` has the edges of those cells, and `lows` those of the next ones.
    subroutine solve_row(prim, dx, dy, dz, radius, constants, ends, first, count, j, k, axis, highs, lows, fluxes)
        $:GPU_ROUTINE(parallelism='[vector]')
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), dx(i0:), dy(j0:), dz(k0:), radius(j0:), constants(:, :)
        integer, intent(in), contiguous :: ends(:, :)
        integer, intent(in) :: first, count, j, k, axis
        real(wp), intent(in) :: highs(row_room, num_edge_values), lows(row_room, num_edge_values)
        real(wp), intent(inout) :: fluxes(row_room, num_fluxes)
        real(wp) :: edge_l(num_edge_values), edge_r(num_edge_values), f(num_fluxes)
        integer :: n

        $:GPU_LOOP(parallelism='[vector]', private='[edge_l, edge_r, f]')
        do n = 1, count
            edge_l = highs(n, :)
            edge_r = lows(n + along(axis, 1), :)
            call flux_between(prim, dx, dy, dz, radius, constants, first + n - 1, j, k, axis, &
                              ends(open_low, axis), ends(open_high, axis), edge_l, edge_r, f)
            fluxes(n, :) = f
        end do
    end subroutine solve_row

    !> Faces `from` to `to` of the row come from `given`, where the first of the row is at (first, j, k).
    subroutine take_faces(given, first, j, k, from, to, fluxes)
        $:GPU_ROUTINE(parallelism='[vector]')
        real(wp), intent(in), contiguous :: given(0:, face_j0:, face_k0:, :)
        integer, intent(in) :: first, j, k, from, to
        real(wp), intent(inout) :: fluxes(row_room, num_fluxes)
        integer :: n, v

        $:GPU_LOOP(parallelism='[vector]', private='[v]')
        do n = from, to
            do v = 1, num_fluxes
                if (is_set_by_boundary(v)) fluxes(n, v) = given(first + n - 1, j, k, v)
            end do
        end do
    end subroutine take_faces

    !> Along its axis, each of the three arrays holds only the faces that the two boundaries give, in their order.
    subroutine take_given_faces(given_x, given_y, given_z, ends, first, count, j, k, axis, fluxes)
        $:GPU_ROUTINE(parallelism='[vector]')
        real(wp), intent(in), contiguous, dimension(0:, face_j0:, face_k0:, :) :: given_x, given_y, given_z
        integer, intent(in), contiguous :: ends(:, :)
        integer, intent(in) :: first, count, j, k, axis
        real(wp), intent(inout) :: fluxes(row_room, num_fluxes)
        integer :: side, lowest, highest, shift

        do side = 1, 2
            lowest = merge(0, ends(last_face, axis) + 1 - ends(given_high, axis), side == 1)
            highest = merge(ends(given_low, axis) - 1, ends(last_face, axis), side == 1)
            shift = merge(0, lowest - ends(given_low, axis), side == 1)
            if (along(axis, 1) == 1) then
                call take_faces(given_x, first - shift, j, k, max(lowest - first + 1, 1), min(highest - first + 1, count), fluxes)
            else if (along(axis, 2) == 1) then
                call take_faces(given_y, first, j - shift, k, 1, merge(count, 0, j >= lowest .and. j <= highest), fluxes)
            else if (along(axis, 3) == 1) then
                call take_faces(given_z, first, j, k - shift, 1, merge(count, 0, k >= lowest .and. k <= highest), fluxes)
            end if
        end do
    end subroutine take_given_faces

    !> The slot for a row's edges or fluxes along the axis: its own, or with `back` that of the row before it there.
    !> `height` is the tile's along y.
    pure function slot_of(axis, j, k, height, back)
        $:GPU_ROUTINE(parallelism='[seq]')
        integer, intent(in) :: axis, j, k, height, back
        integer :: slot_of

        slot_of = place_on(axis, 1, 2, 4) + modulo(place_on(axis, 0, j, k*height + j) + back, place_on(axis, 1, 2, height + 1))
    end function slot_of

    !> Where a model adds sources in a kernel of its own, the rates go to `rhs`, and the stage is left to `advance_stage`.
    subroutine finish_row(state, start, rhs, prim, dx, dy, dz, radius, constants, first, count, j, k, height, &
                          own, earlier, dt, fluxes)
        $:GPU_ROUTINE(parallelism='[vector]')
        real(wp), intent(inout), contiguous :: state(:, :, :, :), start(:, :, :, :), rhs(:, :, :, :)
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), dx(i0:), dy(j0:), dz(k0:), radius(j0:), constants(:, :)
        integer, intent(in) :: first, count, j, k, height, own, earlier
        real(wp), intent(in) :: dt, fluxes(row_room, num_fluxes, num_slots)
        real(wp) :: before(num_fluxes), after(num_fluxes), gain(num_carried), w(num_vars), rate(num_vars)
        integer :: n, axis

        $:GPU_LOOP(parallelism='[vector]', private='[before, after, gain, w, rate, axis]')
        do n = 1, count
            rate = 0.0_wp
            do axis = 1, num_dims
                before = fluxes(n, :, slot_of(axis, j, k, height, 1))
                after = fluxes(n + along(axis, 1), :, slot_of(axis, j, k, height, 0))
                call cell_rates(prim, dx, dy, dz, radius, constants, first + n - 1, j, k, axis, before, after, gain)
                rate(:num_carried) = merge(gain, gain + rate(:num_carried), axis == 1)
            end do
            if (stores_rates) then
                rhs(first + n - 1, j, k, :num_carried) = rate(:num_carried)
            else
                w = prim(first + n - 1, j, k, :num_vars)
                $:each('ON_SOURCES', 'w, constants, rate')
                call advance_cell(state, start, first + n - 1, j, k, rate, own, earlier, dt)
            end if
        end do
    end subroutine finish_row

    !> The box of cells from `low` to `high`. Along y and z the work starts two rows early: the first of them gives the
    !> edge, and the second the flux, that the tile's first face and first cell need from behind.
    subroutine advance_tile(state, start, rhs, prim, dx, dy, dz, radius, constants, weno_table, tuning, ends, &
                            given_x, given_y, given_z, own, earlier, dt, low, high)
        $:GPU_ROUTINE(parallelism='[vector]')
        real(wp), intent(inout), contiguous :: state(:, :, :, :), start(:, :, :, :), rhs(:, :, :, :)
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), dx(i0:), dy(j0:), dz(k0:), radius(j0:)
        real(wp), intent(in), contiguous :: constants(:, :), weno_table(i0:, :, :), tuning(:)
        real(wp), intent(in), contiguous, dimension(0:, face_j0:, face_k0:, :) :: given_x, given_y, given_z
        integer, intent(in), contiguous :: ends(:, :)
        integer, intent(in) :: own, earlier, low(3), high(3)
        real(wp), intent(in) :: dt
        integer, parameter :: early_y = merge(2, 0, num_dims > 1), early_z = merge(2, 0, num_dims > 2)
        real(wp) :: lows(row_room, num_edge_values), highs(row_room, num_edge_values, num_slots)
        real(wp) :: fluxes(row_room, num_fluxes, num_slots)
        integer :: height, row

        height = high(2) - low(2) + 1
        do row = 0, (height + early_y)*(high(3) - low(3) + 1 + early_z) - 1
            block
                integer :: j, k, axis

                j = low(2) - early_y + mod(row, height + early_y)
                k = low(3) - early_z + row/(height + early_y)
                do axis = 1, num_dims
                    if (j < low(2) .and. axis /= 2 .or. k < low(3) .and. axis /= 3) cycle
                    associate (first => low(1) - along(axis, 1), count => high(1) - low(1) + 1 + along(axis, 1), &
                               own_slot => slot_of(axis, j, k, height, 0))
                        call reconstruct_row(prim, constants, weno_table, tuning, first, count + along(axis, 1), &
                                             j + along(axis, 2), k + along(axis, 3), axis, lows, highs(:, :, own_slot))
                        if (j < low(2) - 1 .or. k < low(3) - 1) cycle
                        call solve_row(prim, dx, dy, dz, radius, constants, ends, first, count, j, k, axis, &
                                       highs(:, :, slot_of(axis, j, k, height, 1)), lows, fluxes(:, :, own_slot))
                        if (has_given_faces) then
                            call take_given_faces(given_x, given_y, given_z, ends, first, count, j, k, axis, fluxes(:, :, own_slot))
                        end if
                    end associate
                end do
                if (j < low(2) .or. k < low(3)) cycle
                call finish_row(state, start, rhs, prim, dx, dy, dz, radius, constants, low(1), high(1) - low(1) + 1, j, k, &
                                height, own, earlier, dt, fluxes)
            end block
        end do
    end subroutine advance_tile

    !> Each column of `tiles` is a box of cells: its lowest indices, and then its highest.
    subroutine advance_rows(state, start, rhs, prim, dx, dy, dz, radius, constants, weno_table, tuning, ends, &
                            given_x, given_y, given_z, tiles, own, earlier, dt)
        real(wp), intent(inout), contiguous :: state(:, :, :, :), start(:, :, :, :), rhs(:, :, :, :)
        real(wp), intent(in), contiguous :: prim(i0:, j0:, k0:, :), dx(i0:), dy(j0:), dz(k0:), radius(j0:)
        real(wp), intent(in), contiguous :: constants(:, :), weno_table(i0:, :, :), tuning(:)
        real(wp), intent(in), contiguous, dimension(0:, face_j0:, face_k0:, :) :: given_x, given_y, given_z
        integer, intent(in), contiguous :: ends(:, :), tiles(:, :)
        integer, intent(in) :: own, earlier
        real(wp), intent(in) :: dt
        integer :: tile, d, low(3), high(3)

        $:GPU_PARALLEL_LOOP(parallelism='[gang]', private='[low, high, d]')
        do tile = 1, size(tiles, 2)
            $:GPU_LOOP(parallelism='[seq]')
            do d = 1, 3
                low(d) = tiles(d, tile)
                high(d) = tiles(3 + d, tile)
            end do
            call advance_tile(state, start, rhs, prim, dx, dy, dz, radius, constants, weno_table, tuning, ends, &
                              given_x, given_y, given_z, own, earlier, dt, low, high)
        end do
        $:END_GPU_PARALLEL_LOOP()
    end subroutine advance_rows
end module rows
